#include "actors/tools/builtin/line_reader.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "actors/tools/builtin/encoding.h"
#include "common/base/text.h"

#define BINARY_TEST_BYTES (8 * KIB)
#define CONTINUATION_BYTES_MAX 3

bool looks_binary(const char *bytes, size_t size)
{
    return memchr(bytes, '\0', MIN(size, BINARY_TEST_BYTES)) != NULL;
}

static size_t read_some(struct line_reader *reader, char *bytes, size_t room)
{
    ssize_t size = TEMP_FAILURE_RETRY(read(reader->fd, bytes, room));
    if (size < 0)
        reader->failure = errno;
    return size > 0 ? (size_t)size : 0;
}

/* A character that the read cut in two waits for the next. */
static size_t read_decoded(struct line_reader *reader)
{
    char *in = reader->undecoded, *out = reader->buffer;
    size_t *left = &reader->undecoded_size, room = sizeof reader->buffer;
    *left += read_some(reader, in + *left, sizeof reader->undecoded - *left);
    while (g_iconv(reader->converter, &in, left, &out, &room) == (size_t)-1 && errno == EILSEQ) {
        size_t unit = MIN(*left, g_str_has_prefix(reader->encoding, "UTF-16") ? 2U : 4U);
        in += unit;
        *left -= unit;
        out = mempcpy(out, "\uFFFD", strlen("\uFFFD"));
        room -= strlen("\uFFFD");
    }
    memmove(reader->undecoded, in, *left);
    return (size_t)(out - reader->buffer);
}

static bool fill(struct line_reader *reader)
{
    if (reader->at < reader->size)
        return true;
    reader->at = 0;
    reader->size = reader->encoding ? read_decoded(reader)
                                    : read_some(reader, reader->buffer, sizeof reader->buffer);
    return reader->size > 0;
}

static void decode_if_wide(struct line_reader *reader)
{
    const char *encoding = wide_encoding_of(reader->buffer, reader->size);
    if (!encoding || (intptr_t)(reader->converter = g_iconv_open("UTF-8", encoding)) == -1)
        return;
    reader->encoding = encoding;
    reader->size = 0;
    lseek(reader->fd, 0, SEEK_SET);
    fill(reader);
}

struct line_reader *line_reader_open(int fd, struct time_limit *time_limit)
{
    struct line_reader *reader = g_new0(struct line_reader, 1);
    reader->line = g_string_new(NULL);
    reader->fd = fd;
    reader->time_limit = time_limit;
    fill(reader);
    decode_if_wide(reader);
    reader->binary = looks_binary(reader->buffer, reader->size);
    if (memcmp(reader->buffer, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        reader->at = strlen(BYTE_ORDER_MARK);
    return reader;
}

void line_reader_close(struct line_reader *reader)
{
    close(reader->fd);
    if (reader->encoding)
        g_iconv_close(reader->converter);
    g_string_free(reader->line, TRUE);
    g_free(reader);
}

bool line_reader_next(struct line_reader *reader)
{
    GString *line = g_string_truncate(reader->line, 0);
    reader->cut = reader->has_newline = false;
    while (!reader->has_newline && !reader->binary && fill(reader)) {
        if (!time_limit_allows(reader->time_limit))
            return false;
        const char *start = reader->buffer + reader->at;
        const char *newline = memchr(start, '\n', reader->size - reader->at);
        size_t size = newline ? (size_t)(newline - start) : reader->size - reader->at;
        size_t kept = MIN(size, LINE_BYTES_MAX - line->len);
        g_string_append_len(line, start, (gssize)kept);
        reader->cut |= kept < size;
        reader->has_newline = newline != NULL;
        reader->at += size + reader->has_newline;
    }
    if (!reader->has_newline && line->len == 0)
        return false;
    if (reader->has_newline && line->len && line->str[line->len - 1] == '\r')
        g_string_truncate(line, line->len - 1);
    reader->number++;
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
