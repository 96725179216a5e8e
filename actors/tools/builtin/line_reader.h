/* line_reader.h - reads a text file of any size line by line, in bounded memory. */
#ifndef ACTORS_TOOLS_BUILTIN_LINE_READER_H
#define ACTORS_TOOLS_BUILTIN_LINE_READER_H
#include "actors/tools/builtin/files.h"

/* The most that is kept of one line. The rest is skipped. */
#define LINE_BYTES_MAX (32 * KIB)
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef struct line_reader {
    /* The current line, without a byte order mark or its ending. */
    GString *line;
    size_t number;
    bool cut, has_newline;

    bool binary;          /* known from the start; such a file has no lines */
    const char *encoding; /* UTF-16 or UTF-32, which is turned into UTF-8; otherwise NULL */
    int failure;          /* the errno of a read that failed */

    int fd;
    struct time_limit *time_limit;
    size_t at, size;
    char buffer[64 * KIB];
    GIConv converter;
    size_t undecoded_size;
    char undecoded[16 * KIB]; /* small enough to fit the buffer as UTF-8 */
} LineReader;

/* Takes the descriptor. */
struct line_reader *line_reader_open(int fd, struct time_limit *time_limit);
void line_reader_close(struct line_reader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LineReader, line_reader_close)

/* False at the end, on a failure, and when the time limit is reached. */
bool line_reader_next(struct line_reader *reader);

/* A part of some bytes as valid, redacted text, with both ends moved back to the start of a
 * character. Caller frees. */
char *excerpt(const struct secrets *secrets, struct bytes whole, size_t from, size_t to);

bool looks_binary(const char *bytes, size_t size);
#endif
