/* conditions.h - the field of a participant's structured reply by which a step decides. */
#ifndef BROKER_CORE_FLOW_CONDITIONS_H
#define BROKER_CORE_FLOW_CONDITIONS_H
#include "broker/core/state/run.h"
#include "common/base/json.h"

/* The field that the step names, or the exit status, of its agent's latest reply in the
 * conversation. Caller owns it. NULL, with the reason, if there is none. */
json_t *field_of(const struct step *step, const struct message *conversation, struct error *why);

/* `wanted` is a string as it is, or another scalar's JSON. */
bool field_equals(const json_t *value, const char *wanted);
/* A string as it is, and anything else as JSON. In the arena. */
const char *field_text(const json_t *value, struct arena *arena);
#endif
