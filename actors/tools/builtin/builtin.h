/* builtin.h - the code of the built-in tools that an actor runs: five for files, and a shell. */
#ifndef ACTORS_TOOLS_BUILTIN_BUILTIN_H
#define ACTORS_TOOLS_BUILTIN_BUILTIN_H
#include <jansson.h>

#include "actors/runtime/tool_context.h"

struct builtin {
    const char *name;
    /* The sandbox is never NULL, and the arguments are valid against the tool's parameters. */
    struct tool_result (*run)(const struct tool_context *tool_context,
                              const struct sandbox *sandbox, const json_t *arguments,
                              struct arena *arena);
};

/* NULL if there is none of that name, or the broker does its work. */
const struct builtin *builtin_find(const char *name);
#endif
