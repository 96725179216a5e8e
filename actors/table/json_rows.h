/* json_rows.h - the rows of JSON lines or of a JSON array, parsed one at a time. */
#ifndef ACTORS_TABLE_JSON_ROWS_H
#define ACTORS_TABLE_JSON_ROWS_H
#include "actors/table/cursor.h"
#include "common/base/error.h"
#include "common/base/json.h"

enum json_form {
    JSON_FORM_LINES,
    JSON_FORM_SEQUENCE, /* objects that span lines, as jq prints them */
    JSON_FORM_ARRAY,
};

/* Zero all but the form before the first row. */
struct json_rows {
    enum json_form form;
    bool has_begun, has_ended;
};

/* Moves the cursor. */
enum json_form json_rows_find_form(struct cursor *cursor);

/* Sets *line unless the file has ended. The caller owns *cells, which is an object. A text in an
 * array becomes a row with that "task". */
enum read_outcome json_rows_read(struct json_rows *rows, struct cursor *cursor, size_t *line,
                                 json_t **cells, struct error *err);
#endif
