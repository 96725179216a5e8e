/* fields.h - one field of a participant's structured reply, which is all that a flow decides by. */
#ifndef BROKER_CORE_FIELDS_H
#define BROKER_CORE_FIELDS_H
#include "broker/core/run/run.h"
#include "common/protocol/shape_json.h"

/* The field that the step names, in its agent's latest reply in the conversation. Caller owns it.
 * NULL, with the reason, if there is none. */
json_t *field_of(const struct step *step, const struct utterance *conversation, struct error *why);

/* `wanted` is a string as it is, or another scalar's JSON. */
bool field_equals(const json_t *value, const char *wanted);
/* A string as it is, and anything else as JSON. In the arena. */
const char *field_text(const json_t *value, struct arena *arena);
#endif
