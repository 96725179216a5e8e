/* csv_record.h - splits delimited text into records and cells, with libcsv. */
#ifndef ACTORS_TABLE_CSV_RECORD_H
#define ACTORS_TABLE_CSV_RECORD_H
#include "actors/table/cursor.h"
#include "common/base/error.h"

/* As a delimiter: each record is one cell. No text contains it. */
#define NO_DELIMITER '\0'

/* Replaces `cells`, which frees its texts with g_free, with those of the next record. A blank line
 * has none. `width` is how many the header has, or 0 if that is not known yet. */
enum read_outcome csv_record_read(struct cursor *cursor, char delimiter, size_t width,
                                  GPtrArray *cells, struct error *err);
#endif
