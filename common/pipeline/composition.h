/* composition.h - the rules for participants that use other participants: delegates, handoffs and
 * sub-pipelines. */
#ifndef COMMON_PIPELINE_COMPOSITION_H
#define COMMON_PIPELINE_COMPOSITION_H
#include "common/protocol/types.h"

/* Fails if a tool names no participant or one that cannot serve it, if delegation can come back to
 * where it began, or if it can nest too deep. *culprit is then the participant at fault. */
int composition_check(const struct pipeline *pipeline, const struct agent **culprit,
                      struct error *err);
#endif
