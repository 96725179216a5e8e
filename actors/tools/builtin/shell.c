/* shell.c - the shell tool. */
#include "actors/tools/builtin/implementations.h"

#include <string.h>

#include "actors/tools/sandbox/confine.h"
#include "common/base/clock.h"
#include "common/base/text.h"

/* Invalid bytes and redactions take more room as text, so the output may need a second cut. */
static char *output_text(const struct tool_context *tool_context, const struct capture *output,
                         bool *cut)
{
    g_autofree char *text = capture_text(output, tool_context->secrets);
    *cut = capture_total(output) > BODY_BYTES_MAX;
    if (strlen(text) <= BODY_BYTES_MAX + KIB / 4)
        return g_steal_pointer(&text);
    *cut = true;
    struct capture *shorter = capture_create(BODY_BYTES_MAX);
    capture_append(shorter, text, strlen(text));
    char *fitted = capture_text(shorter, NULL);
    capture_destroy(shorter);
    return fitted;
}

static void add_note(GString *text, const char *note)
{
    if (text->len && text->str[text->len - 1] != '\n')
        g_string_append_c(text, '\n');
    g_string_append_printf(text, "[%s]", note);
}

static struct tool_result describe(const struct tool_context *tool_context,
                                   const struct child_result *child, size_t timeout_s,
                                   struct arena *arena)
{
    const char *how = arena_printf(arena, "The command %s.", child_result_describe(child, arena));
    if (child->end == CHILD_NOT_STARTED)
        return result_of(tool_context, TOOL_FAILED, how, arena);

    bool cut = false;
    g_autofree char *output = output_text(tool_context, child->output, &cut);
    g_autoptr(GString) text = g_string_new(text_is_blank(output) ? "[No output.]" : output);
    if (cut)
        add_note(text, "The middle was left out. Filter the output with grep, or send it to a "
                       "file and read that in parts.");
    bool turn_over =
        child->end == CHILD_TIMED_OUT && clock_monotonic_ms() >= tool_context->deadline_ms;
    if (child->end == CHILD_TIMED_OUT && !turn_over)
        how = arena_printf(arena,
                           "The command timed out after %zu s and was stopped. If it needs "
                           "longer, raise timeout_secs, up to %d.",
                           timeout_s, SHELL_TIMEOUT_S_MAX);
    bool succeeded = child->end == CHILD_EXITED && child->code == 0;
    if (!succeeded)
        add_note(text, how);
    enum tool_end end = succeeded ? TOOL_SUCCEEDED : TOOL_FAILED;
    if (child->end == CHILD_SIGNALLED)
        end = TOOL_UNKNOWN;
    if (turn_over || child->end == CHILD_ABANDONED)
        end = TOOL_ABANDONED;
    return (struct tool_result){end, arena_text(arena, text->str)};
}

struct tool_result run_shell(const struct tool_context *tool_context, const struct sandbox *sandbox,
                             const json_t *arguments, struct arena *arena)
{
    const char *command = text_argument(arguments, "command", "");
    if (text_is_blank(command))
        return (struct tool_result){TOOL_FAILED, "The command is empty."};
    if (strlen(command) > SHELL_COMMAND_BYTES_MAX)
        return (struct tool_result){TOOL_FAILED,
                                    "The command is too long. Write it to a file and run that."};
    size_t timeout_s = count_argument(arguments, "timeout_secs", SHELL_TIMEOUT_S_DEFAULT);
    timeout_s = MIN(timeout_s, SHELL_TIMEOUT_S_MAX);
    int64_t deadline_ms = clock_monotonic_ms() + (int64_t)timeout_s * 1000;
    struct child_limits limits = {
        .deadline_ms = MIN(deadline_ms, tool_context->deadline_ms),
        .output_bytes_max = BODY_BYTES_MAX,
        .errors_bytes_max = KIB,
        .merge_errors = true,
    };
    struct texts argv = {(const char *[]){"bash", "-c", "--", command}, 4};
    struct child_result child =
        confined_run(tool_context, sandbox, argv, (struct texts){0}, (struct bytes){0}, &limits);
    struct tool_result result = describe(tool_context, &child, timeout_s, arena);
    child_result_clear(&child);
    return result;
}
