#include "actors/tools/builtin/implementations.h"

#include <string.h>

#include "actors/runtime/child/capture.h"

#define COUNT_MAX 1e15

static const struct builtin builtins[] = {
    {"read_file", run_read_file},       {"list_files", run_list_files},
    {"search_files", run_search_files}, {"write_file", run_write_file},
    {"edit_file", run_edit_file},       {"shell", run_shell},
    {"git_commit", run_git_commit},
};

const struct builtin *builtin_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(builtins); i++)
        if (strcmp(builtins[i].name, name) == 0)
            return &builtins[i];
    return NULL;
}

const char *text_argument(const json_t *arguments, const char *name, const char *otherwise)
{
    const char *text = json_string_value(json_object_get(arguments, name));
    return text && *text ? text : otherwise;
}

size_t count_argument(const json_t *arguments, const char *name, size_t otherwise)
{
    double count = json_number_value(json_object_get(arguments, name));
    return count >= 1 ? (size_t)MIN(count, COUNT_MAX) : otherwise;
}

struct tool_result result_of(const struct tool_context *tool_context, enum tool_end end,
                             const char *text, struct arena *arena)
{
    struct capture *capture = capture_create(TOOL_OUTPUT_BYTES_MAX);
    capture_append(capture, text, strlen(text));
    struct tool_result result = {end,
                                 arena_adopt(arena, capture_text(capture, tool_context->secrets))};
    capture_destroy(capture);
    return result;
}
