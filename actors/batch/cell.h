/* cell.h - turns a cell into a value of an input's declared type. */
#ifndef ACTORS_BATCH_CELL_H
#define ACTORS_BATCH_CELL_H
#include "actors/table/reader.h"
#include "common/protocol/types.h"
#include "common/schema/schema.h"

/* An input with its schema compiled, once for all rows. */
struct typed_input {
    const struct input *input;
    struct schema *schema;
    json_t *fallback; /* its default, or NULL */
    bool is_whole;    /* it is declared an integer */
};

int typed_input_init(struct typed_input *typed, const struct input *input, struct error *err);
void typed_input_clear(struct typed_input *typed);

/* Missing, null, or text that is blank. */
bool cell_is_empty(const json_t *cell);

/* Sets *value, which the caller owns; or to NULL if the input is left to its default. The cell is
 * under `heading` in the table, or is NULL if the row has none. */
int cell_convert(const struct typed_input *typed, struct table *table, const char *heading,
                 json_t *cell, json_t **value, struct error *err);
#endif
