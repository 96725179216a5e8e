/* invocation.h - what Claude Code is started with, and what it is told in a turn. No I/O. */
#ifndef ACTORS_KINDS_CLAUDE_CODE_INVOCATION_H
#define ACTORS_KINDS_CLAUDE_CODE_INVOCATION_H
#include "common/protocol/types.h"

/* The agent's command, then our flags. The session may be NULL. */
struct texts invocation_arguments(const struct agent *agent, const char *session_id,
                                  struct maybe_int allowance_nanousd, struct arena *arena);

/* All of the transcript as one message, since two that are sent together may get one result. */
const char *invocation_prompt(struct entry_list transcript, struct arena *arena);
#endif
