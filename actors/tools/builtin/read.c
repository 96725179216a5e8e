/* read.c - the read_file tool. */
#include "actors/tools/builtin/line_reader.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "actors/tools/builtin/read_media.h"
#include "common/base/text.h"

/* A file that does not fit, read with no range, is shown with its end. */
#define TAIL_BYTES KIB
/* The lines of a larger file are not counted, so that a look at its start stays quick. */
#define COUNTED_BYTES_MAX (256 * MIB)
/* This much is read before the tail, so that a secret which straddles its start is still
 * recognised. */
#define TAIL_MARGIN_BYTES (4 * KIB)
/* An invalid byte takes three as text. */
#define HEAD_BYTES_MAX (BODY_BYTES_MAX - 3 * TAIL_BYTES)
#define SHOWN_LINE_BYTES_MAX (HEAD_BYTES_MAX - KIB)

static void append_tail(struct file_call *call, int fd, off_t file_size)
{
    char bytes[TAIL_MARGIN_BYTES + TAIL_BYTES];
    ssize_t size = pread(fd, bytes, sizeof bytes, MAX(file_size - (off_t)sizeof bytes, 0));
    if (size <= (ssize_t)TAIL_BYTES)
        return;
    size_t start = (size_t)size - TAIL_BYTES;
    const char *newline = memchr(bytes + start, '\n', TAIL_BYTES - 1);
    if (newline)
        start = (size_t)(newline + 1 - bytes);
    g_autofree char *tail = excerpt(call->tool_context->secrets,
                                    (struct bytes){bytes, (size_t)size}, start, (size_t)size);
    g_string_append(call->out, "\n[The file ends with:]\n");
    for (const char *at = tail; *at; at++)
        if (at[0] != '\r' || at[1] != '\n')
            g_string_append_c(call->out, *at);
}

/* False if it does not fit. The first always does. */
static bool append_line(struct file_call *call, const struct line_reader *reader, bool *cut)
{
    struct bytes line = {reader->line->str, reader->line->len};
    g_autofree char *text = excerpt(call->tool_context->secrets, line, 0, SHOWN_LINE_BYTES_MAX);
    size_t size = text_fit(text, SHOWN_LINE_BYTES_MAX);
    if (call->out->len + size >= HEAD_BYTES_MAX)
        return false;
    g_string_append_printf(call->out, "%zu\t", reader->number);
    g_string_append_len(call->out, text, (gssize)size);
    if (line.size > SHOWN_LINE_BYTES_MAX || text[size]) {
        g_string_append_printf(call->out,
                               " [The rest of line %zu is left out. Use search_files, or a shell "
                               "command such as cut.]",
                               reader->number);
        *cut = true;
    }
    g_string_append_c(call->out, '\n');
    return true;
}

/* Reads the rest of the file, to count its lines. */
static void append_range(struct file_call *call, struct line_reader *reader, size_t first,
                         bool more, off_t file_size)
{
    size_t last = reader->number - more;
    while (file_size <= (off_t)COUNTED_BYTES_MAX && line_reader_next(reader))
        continue;
    g_string_append_printf(call->out, "[Lines %zu to %zu of ", first, last);
    if (more && (file_size > (off_t)COUNTED_BYTES_MAX || !time_limit_allows(&call->time_limit)))
        g_string_append_printf(call->out, "a file of %jd bytes.", (intmax_t)file_size);
    else
        g_string_append_printf(call->out, "%zu.", reader->number);
    if (more)
        g_string_append_printf(call->out, " To go on, read with offset %zu.", last + 1);
    if (reader->encoding)
        g_string_append_printf(call->out, " The file is in %s.", reader->encoding);
    g_string_append_c(call->out, ']');
}

static int read_file(struct file_call *call)
{
    struct stat status;
    int fd = file_open(call, &status);
    if (fd < 0)
        return -1;
    file_versions_note(call->tool_context->versions, call->path, &status);
    if (file_is_media(fd))
        return file_attach(call, fd, (size_t)status.st_size);
    g_autoptr(LineReader) reader = line_reader_open(fd, &call->time_limit);
    if (reader->binary)
        return error_set(&call->why, "%s is a binary file of %jd bytes, not UTF-8 text.",
                         call->given, (intmax_t)status.st_size);

    size_t first = count_argument(call->arguments, "offset", 1);
    size_t limit = count_argument(call->arguments, "limit", SIZE_MAX);
    bool more = false, cut = false;
    while (!more && line_reader_next(reader))
        if (reader->number >= first)
            more = reader->number - first >= limit || !append_line(call, reader, &cut);

    errno = reader->failure;
    if (reader->failure)
        return file_fail(call);
    if (call->time_limit.state != TIME_LIMIT_NOT_REACHED)
        return error_set(&call->why, "%s is too large to read that far. Use a shell command.",
                         call->given);
    if (reader->number == 0)
        g_string_append(call->out, "[The file is empty.]");
    else if (reader->number < first)
        return error_set(&call->why, "%s ends at line %zu. Use a smaller offset.", call->given,
                         reader->number);
    else
        append_range(call, reader, first, more, status.st_size);
    if ((more || cut) && first == 1 && limit == SIZE_MAX && !reader->encoding)
        append_tail(call, fd, status.st_size);
    return 0;
}

struct tool_result run_read_file(const struct tool_context *tool_context,
                                 const struct sandbox *sandbox, const json_t *arguments,
                                 struct arena *arena)
{
    return file_call_run(read_file, ACCESS_READ, tool_context, sandbox, arguments, arena);
}
