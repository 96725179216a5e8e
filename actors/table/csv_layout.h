/* csv_layout.h - works out a delimited file's delimiter, and which of its records is the header. */
#ifndef ACTORS_TABLE_CSV_LAYOUT_H
#define ACTORS_TABLE_CSV_LAYOUT_H
#include <stdbool.h>

#include "actors/table/cursor.h"
#include "common/base/error.h"

/* The columns that the caller looks for, as sets of heading keys. They tell a header from a title.
 */
struct header_hints {
    GHashTable *required;
    GHashTable *optional;
};

struct csv_layout {
    char delimiter;
    struct position header;
    size_t width;         /* 0 if the file has no record */
    size_t known_columns; /* how many of the header's names are among the hints */
    size_t title_line;    /* the first line with text above the header, or 0 */
    bool is_declared;     /* by a line such as sep=; */
    bool is_regular;      /* there are rows, and all that were sampled are as wide as the header */
    char rival_delimiter; /* one that fits just as well, or NO_DELIMITER */
};

/* Samples the start of the file. `preferred` wins over other delimiters that fit as well, and may
 * be NO_DELIMITER. Moves the cursor. */
struct csv_layout csv_layout_find(struct cursor *cursor, struct header_hints hints, char preferred);
#endif
