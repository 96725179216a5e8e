/* shell.c - the shell tool. */
#include "actors/tools/builtin/implementations.h"

#include <string.h>

#include "actors/tools/sandbox/confine.h"
#include "actors/tools/sandbox/path.h"
#include "actors/tools/sandbox/resource_limits.h"
#include "actors/tools/sandbox/turn_tmp.h"
#include "common/base/clock.h"
#include "common/base/sha256.h"
#include "common/base/text.h"

/* Of one command. Beyond it the middle is lost. */
#define SAVED_BYTES_MAX (16 * MIB)

static char *head_and_tail(const char *text)
{
    struct capture *shorter = capture_create(BODY_BYTES_MAX);
    capture_append(shorter, text, strlen(text));
    char *fitted = capture_text(shorter, NULL);
    capture_destroy(shorter);
    return fitted;
}

/* Writes the output to the turn's /tmp. Returns the path under which commands see it, or NULL. */
static const char *save_output(const char *folder, const struct sandbox *sandbox, const char *text,
                               struct arena *arena)
{
    struct error ignored;
    if (!folder || turn_tmp_prepare(folder, &ignored) < 0 ||
        turn_tmp_bytes(folder) > resource_limits_of(sandbox).tmp_bytes / 2 - (int64_t)strlen(text))
        return NULL;
    /* Named for its content, so that the same output gives the same result. */
    struct sha256_text digest = sha256_of_text(text);
    const char *name = arena_printf(arena, "output-%.10s.txt", digest.text);
    const char *path = path_join(folder, name, arena);
    /* This replaces a link of that name, and does not follow it. */
    if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL))
        return NULL;
    return sandbox->off ? path : path_join("/tmp", name, arena);
}

static const char *how_to_read_more(const char *saved, const char *text, bool is_whole,
                                    struct arena *arena)
{
    if (!saved)
        return "The middle was left out. Filter the output with grep, or send it to a file and "
               "read that in parts.";
    size_t lines = !g_str_has_suffix(text, "\n");
    for (const char *at = text; (at = strchr(at, '\n')); at++)
        lines++;
    return arena_printf(
        arena,
        "The middle was left out. %s is in %s (%zu lines). Search that file or read "
        "it in ranges, instead of running the command again.",
        is_whole ? "The whole output" : "More of the start and the end", saved, lines);
}

static void add_note(GString *text, const char *note)
{
    if (text->len && text->str[text->len - 1] != '\n')
        g_string_append_c(text, '\n');
    g_string_append_printf(text, "[%s]", note);
}

static struct tool_result describe(const struct tool_context *tool_context,
                                   const struct sandbox *sandbox, const struct child_result *child,
                                   size_t timeout_s, struct arena *arena)
{
    const char *how = arena_printf(arena, "The command %s.", child_result_describe(child, arena));
    if (child->end == CHILD_NOT_STARTED)
        return result_of(tool_context, TOOL_FAILED, how, arena);

    g_autofree char *whole = capture_text(child->output, tool_context->secrets);
    g_autofree char *output = head_and_tail(whole);
    g_autoptr(GString) text = g_string_new(text_is_blank(output) ? "[No output.]" : output);
    if (strlen(whole) > BODY_BYTES_MAX)
        add_note(text,
                 how_to_read_more(save_output(tool_context->tmp_folder, sandbox, whole, arena),
                                  whole, capture_total(child->output) <= SAVED_BYTES_MAX, arena));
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
        .output_bytes_max = SAVED_BYTES_MAX,
        .errors_bytes_max = KIB,
        .merge_errors = true,
    };
    struct texts argv = {(const char *[]){"bash", "-c", "--", command}, 4};
    struct child_result child =
        confined_run(tool_context, sandbox, argv, (struct texts){0}, (struct bytes){0}, &limits);
    struct tool_result result = describe(tool_context, sandbox, &child, timeout_s, arena);
    child_result_clear(&child);
    return result;
}
