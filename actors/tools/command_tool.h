/* command_tool.h - a tool that is a program: arguments on its standard input, the result on its
 * standard output. */
#ifndef ACTORS_TOOLS_COMMAND_TOOL_H
#define ACTORS_TOOLS_COMMAND_TOOL_H
#include "actors/runtime/tool_context.h"

struct tool_result command_tool_run(const struct tool_context *tool_context,
                                    const struct tool *tool, const char *arguments,
                                    struct arena *arena);
#endif
