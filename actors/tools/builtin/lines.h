/* lines.h - reads a text file of any size line by line, in bounded memory. */
#ifndef ACTORS_TOOLS_BUILTIN_LINES_H
#define ACTORS_TOOLS_BUILTIN_LINES_H
#include "actors/tools/builtin/files.h"

/* Of one line. The rest is skipped. */
#define LINE_BYTES_MAX (32 * KIB)
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef struct lines {
    /* The current line, without a byte order mark or its ending. */
    GString *line;
    size_t number;
    bool cut, has_newline;

    bool binary; /* known from the start; such a file has no lines */
    int failure; /* the errno of a read that failed */

    int fd;
    struct patience *patience;
    size_t at, size;
    char buffer[64 * KIB];
} Lines;

/* Takes the descriptor. */
struct lines *lines_open(int fd, struct patience *patience);
void lines_close(struct lines *lines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lines, lines_close)

/* False at the end, on a failure, and when patience runs out. */
bool lines_next(struct lines *lines);

/* A part of some bytes as valid, redacted text, with both ends moved back to the start of a
 * character. Caller frees. */
char *excerpt(const struct secrets *secrets, struct bytes whole, size_t from, size_t to);

bool looks_binary(const char *bytes, size_t size);
#endif
