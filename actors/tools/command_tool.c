#include "actors/tools/command_tool.h"

#include <string.h>

#include "actors/tools/sandbox/confine.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define ERRORS_BYTES_MAX (4 * KIB)

static struct tool_result describe(const struct tool_context *tool_context,
                                   const struct child_result *result, struct arena *arena)
{
    g_autofree char *output = capture_text(result->output, tool_context->secrets);
    if (result->end == CHILD_EXITED && result->code == 0)
        return (struct tool_result){
            TOOL_SUCCEEDED, text_is_blank(output) ? "(no output)" : arena_text(arena, output)};
    g_autofree char *errors = capture_text(result->errors, tool_context->secrets);
    /* Killed midway, it may have done its work or not. */
    bool cut_short = result->end != CHILD_EXITED && result->end != CHILD_NOT_STARTED;
    return (struct tool_result){
        cut_short ? TOOL_UNKNOWN : TOOL_FAILED,
        arena_printf(arena, "The tool %s.%s%s%s%s", child_result_describe(result, arena),
                     *errors ? "\n" : "", errors, *output ? "\n" : "", output)};
}

struct tool_result command_tool_run(const struct tool_context *tool_context,
                                    const struct tool *tool, const char *arguments,
                                    struct arena *arena)
{
    const struct command *command = tool->command;
    g_autofree char *line = g_strconcat(arguments, "\n", NULL);
    /* In valid JSON these are only ever spacing, and a script may well read one line. */
    g_strdelimit(line, "\r\n", ' ');
    line[strlen(arguments)] = '\n';
    struct child_limits limits = {
        .deadline_ms = MIN(tool_context->deadline_ms, clock_monotonic_ms() + tool->timeout_ms),
        .output_bytes_max = TOOL_OUTPUT_BYTES_MAX,
        .errors_bytes_max = ERRORS_BYTES_MAX};
    struct child_result result =
        confined_run(tool_context, command->sandbox, command->argv, command->env,
                     (struct bytes){line, strlen(line)}, &limits);
    struct tool_result described = describe(tool_context, &result, arena);
    child_result_clear(&result);
    return described;
}
