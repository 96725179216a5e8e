/* cursor.h - a position in a table's snapshot, which the readers of each format share. */
#ifndef ACTORS_TABLE_CURSOR_H
#define ACTORS_TABLE_CURSOR_H
#include <stdio.h>
#include <sys/types.h>

#include "common/base/limits.h"

/* Room for the largest task, even if JSON's escapes make it longer. */
#define ROW_BYTES_MAX (32 * MIB)
/* As many as a spreadsheet has. */
#define COLUMNS_MAX 16384

struct cursor {
    FILE *file;
    size_t line; /* of the next character, from 1 */
};

struct position {
    off_t offset;
    size_t line;
};

static inline struct position cursor_position(const struct cursor *cursor)
{
    return (struct position){ftello(cursor->file), cursor->line};
}

static inline void cursor_seek(struct cursor *cursor, struct position position)
{
    fseeko(cursor->file, position.offset, SEEK_SET);
    cursor->line = position.line;
}

/* After READ_BAD, the error says what is wrong with one row, and reading can go on. */
enum read_outcome { READ_OK, READ_BAD, READ_END };
#endif
