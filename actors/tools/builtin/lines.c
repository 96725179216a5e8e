#include "actors/tools/builtin/lines.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"

#define BINARY_TEST_BYTES (8 * KIB)
#define CONTINUATION_BYTES_MAX 3

bool looks_binary(const char *bytes, size_t size)
{
    return memchr(bytes, '\0', MIN(size, BINARY_TEST_BYTES)) != NULL;
}

static bool fill(struct lines *lines)
{
    if (lines->at < lines->size)
        return true;
    ssize_t size = TEMP_FAILURE_RETRY(read(lines->fd, lines->buffer, sizeof lines->buffer));
    if (size < 0)
        lines->failure = errno;
    lines->at = 0;
    lines->size = size > 0 ? (size_t)size : 0;
    return size > 0;
}

struct lines *lines_open(int fd, struct patience *patience)
{
    struct lines *lines = g_new0(struct lines, 1);
    lines->line = g_string_new(NULL);
    lines->fd = fd;
    lines->patience = patience;
    fill(lines);
    lines->binary = looks_binary(lines->buffer, lines->size);
    if (memcmp(lines->buffer, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        lines->at = strlen(BYTE_ORDER_MARK);
    return lines;
}

void lines_close(struct lines *lines)
{
    close(lines->fd);
    g_string_free(lines->line, TRUE);
    g_free(lines);
}

bool lines_next(struct lines *lines)
{
    GString *line = g_string_truncate(lines->line, 0);
    lines->cut = lines->has_newline = false;
    while (!lines->has_newline && !lines->binary && fill(lines)) {
        if (!patience_lasts(lines->patience))
            return false;
        const char *start = lines->buffer + lines->at;
        const char *newline = memchr(start, '\n', lines->size - lines->at);
        size_t size = newline ? (size_t)(newline - start) : lines->size - lines->at;
        size_t kept = MIN(size, LINE_BYTES_MAX - line->len);
        g_string_append_len(line, start, (gssize)kept);
        lines->cut |= kept < size;
        lines->has_newline = newline != NULL;
        lines->at += size + lines->has_newline;
    }
    if (!lines->has_newline && line->len == 0)
        return false;
    if (lines->has_newline && line->len && line->str[line->len - 1] == '\r')
        g_string_truncate(line, line->len - 1);
    lines->number++;
    return true;
}

static size_t character_start(struct bytes whole, size_t at)
{
    const unsigned char *bytes = whole.data;
    at = MIN(at, whole.size);
    for (int i = 0; i < CONTINUATION_BYTES_MAX; i++)
        at -= at > 0 && at < whole.size && (bytes[at] & 0xC0) == 0x80;
    return at;
}

char *excerpt(const struct secrets *secrets, struct bytes whole, size_t from, size_t to)
{
    g_autoptr(GString) part = g_string_new(NULL);
    secrets_redact_part(secrets, whole, character_start(whole, from), character_start(whole, to),
                        part);
    return text_from_bytes(part->str, part->len);
}
