/* csv_rows.h - the rows of a delimited file, as cells under the header's names. */
#ifndef ACTORS_TABLE_CSV_ROWS_H
#define ACTORS_TABLE_CSV_ROWS_H
#include "actors/table/csv_layout.h"
#include "common/base/json.h"

struct csv_rows {
    struct csv_layout layout;
    GPtrArray *headings; /* "" for a column with no name */
    GPtrArray *cells;
    size_t repeated_header_line; /* the first that was skipped, or 0 */
};

/* Reads the header that rows->layout points to, and leaves the cursor at the first row. Call
 * csv_rows_clear either way. */
int csv_rows_begin(struct csv_rows *rows, struct cursor *cursor, struct error *err);
void csv_rows_clear(struct csv_rows *rows);

/* Skips empty rows. Sets *line unless the file has ended. The caller owns *cells. */
enum read_outcome csv_rows_read(struct csv_rows *rows, struct cursor *cursor, size_t *line,
                                json_t **cells, struct error *err);
#endif
