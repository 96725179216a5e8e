/* implementations.h - the entries of builtin.c's table, and what they share. */
#ifndef ACTORS_TOOLS_BUILTIN_IMPLEMENTATIONS_H
#define ACTORS_TOOLS_BUILTIN_IMPLEMENTATIONS_H
#include "actors/tools/builtin/builtin.h"
#include "common/pipeline/builtin_tools.h"

/* Leaves room in a result for a note on how to go on. */
#define BODY_BYTES_MAX (TOOL_OUTPUT_BYTES_MAX - KIB)

typedef struct tool_result builtin_run(const struct tool_context *tool_context,
                                       const struct sandbox *sandbox, const json_t *arguments,
                                       struct arena *arena);
builtin_run run_read_file, run_list_files, run_search_files, run_write_file, run_edit_file,
    run_shell, run_git_commit;

/* An optional argument that is empty or 0 counts as absent. */
const char *text_argument(const json_t *arguments, const char *name, const char *otherwise);
size_t count_argument(const json_t *arguments, const char *name, size_t otherwise);

/* Makes any bytes a result: valid, redacted and capped. */
struct tool_result result_of(const struct tool_context *tool_context, enum tool_end end,
                             const char *text, struct arena *arena);
#endif
