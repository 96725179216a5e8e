/* briefing.h - the part of the system prompt that `preset: coder` adds: how to work, and what the
 * workspace says about itself. The caller journals it, so it is read at most once for a turn. */
#ifndef ACTORS_KINDS_AGENT_BRIEFING_H
#define ACTORS_KINDS_AGENT_BRIEFING_H
#include "actors/runtime/tool_context.h"

/* `earlier` is the briefing of the agent's last turn, or NULL. If only git's state has changed, it
 * is returned again, so that a conversation keeps its provider's cache. NULL on failure. */
const char *briefing_create(const struct agent *agent, const struct tool_context *tool_context,
                            const char *earlier, struct arena *arena, struct error *err);

/* A copy of the agent whose instructions start with the briefing. */
const struct agent *briefing_apply(const struct agent *agent, const char *briefing,
                                   struct arena *arena);
#endif
