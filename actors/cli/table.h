/* table.h - columns that line up, on standard output. */
#ifndef ACTORS_CLI_TABLE_H
#define ACTORS_CLI_TABLE_H
#include "common/protocol/types.h"

/* `cells` holds the rows one after another, headings first. Each is one line of text. */
void table_print(const GPtrArray *cells, size_t columns);

#define table_add(cells, ...)                                                                      \
    table_add_cells((cells), (const char *[]){__VA_ARGS__},                                        \
                    sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))
void table_add_cells(GPtrArray *cells, const char *const *row, size_t count);

/* A fleet's keys, or the gateway's tokens. */
void table_print_keys(struct key_row_list keys, struct arena *arena);
#endif
