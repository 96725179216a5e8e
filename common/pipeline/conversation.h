/* conversation.h - the pipeline of a conversation with one of its agents. */
#ifndef COMMON_PIPELINE_CONVERSATION_H
#define COMMON_PIPELINE_CONVERSATION_H
#include "common/protocol/types.h"

/* Makes `speaker`, one of the pipeline's agents, its whole flow and its first agent. Only the
 * participants that it can reach are kept. A person's prompts take the place of `task`, and of the
 * `prompt` of each agent that may answer them, so only the inputs that are still used stay
 * required. The new parts are in the arena. */
void conversation_fit(struct pipeline *pipeline, const struct agent *speaker, struct arena *arena);
#endif
