/* builtin.h - the tools that any agent may be given: five for files, a shell, and those for jobs
 * and wakeups, which the broker carries out. */
#ifndef ACTORS_TOOLS_BUILTIN_BUILTIN_H
#define ACTORS_TOOLS_BUILTIN_BUILTIN_H
#include <jansson.h>

#include "actors/runtime/tool_context.h"

struct builtin {
    const char *name, *description;
    const char *parameters; /* a JSON Schema */
    /* NULL for a broker tool. The sandbox is never NULL, and the arguments are valid against the
     * parameters. */
    struct tool_result (*run)(const struct tool_context *tool_context,
                              const struct sandbox *sandbox, const json_t *arguments,
                              struct arena *arena);
};

/* NULL if there is none of that name. */
const struct builtin *builtin_find(const char *name);
#endif
