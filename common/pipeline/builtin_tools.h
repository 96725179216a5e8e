/* builtin_tools.h - the names of the built-in tools, and what the broker, the loader and the actors
 * need to know about each. actors/tools/builtin has their code. */
#ifndef COMMON_PIPELINE_BUILTIN_TOOLS_H
#define COMMON_PIPELINE_BUILTIN_TOOLS_H
#include "common/base/limits.h"
#include "common/protocol/types.h"

/* The most output in one tool result. Beyond it the head and the tail are kept, with a note
 * between. */
#define TOOL_OUTPUT_BYTES_MAX (32 * KIB)
#define SHELL_TIMEOUT_S_DEFAULT 120
#define SHELL_TIMEOUT_S_MAX 3600
#define CONTEXT_LINES_MAX 20
#define QUESTION_CHOICES_MAX 20

enum tool_trait {
    TOOL_HARMLESS = 1 << 0,      /* it runs without approval */
    TOOL_REPEATABLE = 1 << 1,    /* it may run again when its outcome is unknown */
    TOOL_TAKES_PATH = 1 << 2,    /* it is a file tool, with the argument "path" */
    TOOL_WRITES = 1 << 3,        /* it can change the workspace */
    TOOL_WAKES_AGENT = 1 << 4,   /* it can give the agent a further turn */
    TOOL_ONLY_READS = 1 << 5,    /* its calls may run at the same time as others */
    TOOL_TAKES_COMMAND = 1 << 8, /* it runs the argument "command" in bash */
    TOOL_ASKS_PERSON = 1 << 9,   /* its result is a person's answer, which the broker gives */
    TOOL_NEEDS_NO_FILES = 1 << 10,
};

struct builtin_tool {
    const char *name;
    unsigned traits;
    const char *description;
    const char *parameters; /* a JSON Schema */
};

/* Ends with a row that has no name. */
extern const struct builtin_tool builtin_tools[];

/* NULL if no built-in tool has this name. */
const struct builtin_tool *builtin_tool_find(const char *name);

/* Both are false for a tool that is not built in. */
bool tool_name_has_trait(const char *name, enum tool_trait trait);
bool tool_has_trait(const struct tool *tool, enum tool_trait trait);
#endif
