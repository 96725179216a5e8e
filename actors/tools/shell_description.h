/* shell_description.h - tells a model the rules that its commands run under, so that it spends no
 * steps on finding them out. No I/O, so every actor gives the same text. */
#ifndef ACTORS_TOOLS_SHELL_DESCRIPTION_H
#define ACTORS_TOOLS_SHELL_DESCRIPTION_H
#include "actors/tools/offers.h"

/* The description of a tool that takes a command, with the agent's sandbox and command rules. */
const char *shell_description(const struct agent *agent, const struct tool_offer *offer,
                              struct arena *arena);
#endif
