/* composition.h - the rules for participants that use other participants: delegates, handoffs and
 * sub-pipelines. */
#ifndef COMMON_PIPELINE_COMPOSITION_H
#define COMMON_PIPELINE_COMPOSITION_H
#include "common/protocol/types.h"

/* Fails if a tool names no participant or one that cannot serve it, if delegation can come back to
 * where it began, or if it can nest too deep. *culprit is then the participant at fault. */
int composition_check(const struct pipeline *pipeline, const struct agent **culprit,
                      struct error *err);

bool agent_has_tool_of_kind(const struct agent *agent, enum tool_kind kind);
/* True if it has a delegate or a handoff, or is a pipeline. */
bool agent_uses_others(const struct agent *agent);

/* The sub-pipeline that the participant is part of, or NULL. A slash in its name does not tell,
 * since a user's own names may have one. */
const struct agent *composition_enclosing(const struct pipeline *pipeline,
                                          const struct agent *agent);

enum reach {
    REACH_RECEIVERS, /* those that can take its place, through one handoff or more */
    REACH_ALL,       /* all that can work because it does */
};
/* Adds to a set of names the participant's own, and those that it reaches. A name that is in the
 * set is not followed again. */
void composition_reach(const struct pipeline *pipeline, const struct agent *from, enum reach reach,
                       GHashTable *names);
/* The same for each participant in the steps. */
void composition_reach_steps(const struct pipeline *pipeline, const struct step *step,
                             enum reach reach, GHashTable *names);
/* The same, in a new set that the caller owns. */
GHashTable *composition_reached(const struct pipeline *pipeline, const char *from,
                                enum reach reach);
#endif
