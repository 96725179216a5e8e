/* writer.h - writes a table as CSV, TSV or JSON, in flat memory. Any row may bring a new column, so
 * the rows wait in a temporary file. The real file appears whole, or not at all. */
#ifndef ACTORS_TABLE_WRITER_H
#define ACTORS_TABLE_WRITER_H
#include "common/base/error.h"
#include "common/base/json.h"

typedef struct table_writer TableWriter;

/* A row is made of sections, each an object of cells. `prefixes` has an entry for each section. A
 * section whose prefix is NULL keeps its names. In the others, a name that is taken gets the
 * prefix. Fails unless the path has a known extension and can be written. */
struct table_writer *table_writer_open(const char *path, const char *const *prefixes,
                                       size_t section_count, struct error *err);
/* Leaves the file as it was, unless table_writer_finish has succeeded. */
void table_writer_close(struct table_writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableWriter, table_writer_close)

bool table_writer_is_json(const struct table_writer *writer);
/* A section that is not an object has no cells. */
int table_writer_add(struct table_writer *writer, json_t *const *sections, struct error *err);
int table_writer_finish(struct table_writer *writer, struct error *err);
#endif
