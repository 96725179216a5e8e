/* reader.h - reads a table row by row, in flat memory: CSV, TSV, JSON, or plain lines of text. */
#ifndef ACTORS_TABLE_READER_H
#define ACTORS_TABLE_READER_H
#include "actors/table/csv_layout.h"
#include "common/base/json.h"

typedef struct table Table;

enum table_format { TABLE_ANY, TABLE_CSV, TABLE_TSV, TABLE_JSON, TABLE_LINES };
/* From index 1, ended by NULL. */
extern const char *const table_format_names[];

struct table_options {
    const char *name; /* the file's path, for errors and for its extension */
    enum table_format format;
    struct header_hints hints; /* used only while it is opened */
    char decimal_mark;         /* '.' or ','; or 0, to go by the cells */
};

/* Reads all of fd, and leaves it open. Fails if the file's form is in doubt. */
struct table *table_open(int fd, const struct table_options *options, struct error *err);
void table_close(struct table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_close)

struct table_row {
    size_t line;
    /* Its line in a file that has one row to a line. Otherwise its position among the rows, from 1,
     * which a title or an empty row does not change. */
    size_t number;
    /* An object, which the caller owns; NULL unless the row was read. A delimited file's cells are
     * all text, and a plain line is a "task". */
    json_t *cells;
};

enum read_outcome table_read(struct table *table, struct table_row *row, struct error *err);
void table_rewind(struct table *table);
/* After READ_END: fails if that was an error of the disk, and not the end. */
int table_check(struct table *table, struct error *err);

const char *table_name(const struct table *table);
/* The names in a delimited file's header, with "" for a column that has none. Otherwise NULL. */
const GPtrArray *table_headings(const struct table *table);
size_t table_header_line(const struct table *table);
/* Adds a sentence, to be freed with g_free, for each kind of line that was not taken as a row. */
void table_describe_skipped(const struct table *table, GPtrArray *notes);

/* Sets *number to a cell in JSON's spelling, or to NULL if it is no number. Caller frees. Fails for
 * one such as 1,234 unless the rest of the table shows what the mark means. */
int table_read_number(struct table *table, const char *heading, const char *cell, bool is_whole,
                      char **number, struct error *err);
#endif
