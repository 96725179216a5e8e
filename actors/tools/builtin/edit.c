/* edit.c - the edit_file tool. Text is matched as read_file shows it, with LF for CRLF, and every
 * byte outside a match is copied as it was. */
#include "actors/tools/builtin/line_reader.h"

#include <string.h>
#include <unistd.h>

#include "actors/tools/builtin/edit_report.h"
#include "actors/tools/builtin/encoding.h"

#define CHANGES_SHOWN_MAX 100

static bool is_crlf(const char *at)
{
    return at[0] == '\r' && at[1] == '\n';
}

/* The bytes must have a NUL after them. */
static GString *with_newlines(const char *bytes, size_t size, const char *newline)
{
    GString *text = g_string_sized_new(size);
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\n')
            g_string_append(text, newline);
        else if (!is_crlf(bytes + i))
            g_string_append_c(text, bytes[i]);
    }
    return text;
}

static GString *argument(const struct file_call *call, const char *name, const char *newline)
{
    const json_t *text = json_object_get(call->arguments, name);
    return with_newlines(json_string_value(text), json_string_length(text), newline);
}

static const char *usual_newline(const GString *file)
{
    size_t all = 0, crlf = 0;
    for (size_t i = 0; i < file->len; i++) {
        all += file->str[i] == '\n';
        crlf += is_crlf(file->str + i);
    }
    return 2 * crlf > all ? "\r\n" : "\n";
}

static const char *find(const GString *plain, const char *from, const GString *wanted)
{
    return memmem(from, (size_t)(plain->str + plain->len - from), wanted->str, wanted->len);
}

/* Where the file is after `count` bytes of its plain form. */
static const char *skip(const char *at, size_t count)
{
    while (count--)
        at += 1 + is_crlf(at);
    return at;
}

/* Returns how many were replaced. Stops early once the result is too large. */
static size_t replace(const GString *file, const GString *plain, const GString *old_text,
                      const GString *new_text, GString *edited, GArray *offsets)
{
    size_t count = 0;
    const char *file_at = file->str, *plain_at = plain->str;
    for (const char *match;
         edited->len <= FILE_BYTES_MAX && (match = find(plain, plain_at, old_text)); count++) {
        const char *start = skip(file_at, (size_t)(match - plain_at));
        g_string_append_len(edited, file_at, start - file_at);
        g_string_append_len(edited, new_text->str, (gssize)new_text->len);
        size_t offset = (size_t)(match - plain->str);
        if (count < CHANGES_SHOWN_MAX)
            g_array_append_val(offsets, offset);
        file_at = skip(start, old_text->len);
        plain_at = match + old_text->len;
    }
    g_string_append_len(edited, file_at, file->str + file->len - file_at);
    return count;
}

static int load(struct file_call *call, int fd, GString *file)
{
    char bytes[64 * KIB];
    ssize_t size = 0;
    while (file->len <= FILE_BYTES_MAX &&
           (size = TEMP_FAILURE_RETRY(read(fd, bytes, sizeof bytes))) > 0)
        g_string_append_len(file, bytes, size);
    int result = size < 0 ? file_fail(call) : 0;
    if (file->len > FILE_BYTES_MAX)
        return error_set(&call->why, "%s is over %zu MiB. Edit it with a shell command.",
                         call->given, FILE_BYTES_MAX / MIB);
    const char *encoding = wide_encoding_of(file->str, file->len);
    if (encoding)
        return error_set(
            &call->why,
            "%s is in %s, and this tool edits only UTF-8. Use a shell command, with iconv.",
            call->given, encoding);
    if (looks_binary(file->str, file->len))
        return error_set(&call->why, "%s is a binary file, not UTF-8 text.", call->given);
    return result;
}

static int check_match(struct file_call *call, const GString *plain, const GString *old_text)
{
    if (old_text->len == 0)
        return error_set(&call->why, "old_text is empty. Give the text to replace, or use "
                                     "write_file for the whole file.");
    const char *match = find(plain, plain->str, old_text);
    if (!match) {
        g_string_printf(call->out,
                        "old_text is not in %s. Copy the text exactly, with its indentation and "
                        "without line numbers.",
                        call->given);
        if (strstr(old_text->str, "\uFFFD"))
            g_string_append(call->out,
                            " Leave out \uFFFD, which stands for a byte that is not UTF-8.");
        report_nearest(call->out, plain, old_text, call->tool_context->secrets);
        return -1;
    }
    if (!json_is_true(json_object_get(call->arguments, "replace_all")) &&
        find(plain, match + 1, old_text)) {
        g_string_printf(call->out, "old_text occurs more than once in %s, at lines ", call->given);
        report_occurrences(call->out, plain, old_text);
        g_string_append(call->out, ". Include the lines around it, or set replace_all to true.");
        return -1;
    }
    return 0;
}

/* The offsets are those of the matches in the file's plain form. */
static void show_changes(struct file_call *call, const GString *edited, GArray *offsets,
                         size_t old_size)
{
    g_autoptr(GString) plain = with_newlines(edited->str, edited->len, "\n");
    g_autoptr(GString) new_text = argument(call, "new_text", "\n");
    for (size_t i = 0; i < offsets->len; i++) {
        size_t *offset = &g_array_index(offsets, size_t, i);
        *offset = MIN(*offset + i * new_text->len - i * old_size, plain->len);
    }
    report_changes(call->out, plain, offsets, new_text->len, call->tool_context->secrets);
}

static int edit_locked(struct file_call *call, int fd, const struct stat *status)
{
    g_autoptr(GString) file = g_string_new(NULL);
    if (load(call, fd, file) < 0)
        return -1;
    g_autoptr(GString) plain = with_newlines(file->str, file->len, "\n");
    g_autoptr(GString) old_text = argument(call, "old_text", "\n");
    g_autoptr(GString) new_text = argument(call, "new_text", usual_newline(file));
    if (check_match(call, plain, old_text) < 0)
        return -1;
    g_autoptr(GString) edited = g_string_new(NULL);
    g_autoptr(GArray) offsets = g_array_new(FALSE, FALSE, sizeof(size_t));
    size_t count = replace(file, plain, old_text, new_text, edited, offsets);
    if (g_str_has_prefix(file->str, BYTE_ORDER_MARK) &&
        !g_str_has_prefix(edited->str, BYTE_ORDER_MARK))
        g_string_prepend(edited, BYTE_ORDER_MARK);
    if (edited->len > FILE_BYTES_MAX)
        return error_set(&call->why, "The edit would make %s over %zu MiB. Nothing was changed.",
                         call->given, FILE_BYTES_MAX / MIB);
    if (g_string_equal(file, edited))
        return error_set(&call->why, "new_text is the same as old_text. Nothing was changed.");
    if (file_replace(call, (struct bytes){edited->str, edited->len}, status) < 0)
        return -1;
    g_string_printf(call->out, "Replaced %zu occurrence%s in %s.", count, count == 1 ? "" : "s",
                    call->given);
    show_changes(call, edited, offsets, old_text->len);
    return 0;
}

static int edit_file(struct file_call *call)
{
    struct stat status;
    int fd = file_open_locked(call, &status);
    if (fd < 0)
        return -1;
    int result = edit_locked(call, fd, &status);
    close(fd);
    return result;
}

struct tool_result run_edit_file(const struct tool_context *tool_context,
                                 const struct sandbox *sandbox, const json_t *arguments,
                                 struct arena *arena)
{
    return file_call_run(edit_file, ACCESS_WRITE, tool_context, sandbox, arguments, arena);
}
