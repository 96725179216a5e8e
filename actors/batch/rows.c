#include "actors/batch/rows.h"

#include <inttypes.h>

#include "actors/table/counter.h"
#include "actors/table/scratch.h"

struct batch_rows {
    struct table *table;
    struct row_maker *maker;
    size_t count, bad_count;
    FILE *keys; /* one on each line */
    GString *key;
};

static size_t count_rows(struct table *table)
{
    size_t count = 0;
    struct table_row row;
    struct error unused;
    for (table_rewind(table); table_read(table, &row, &unused) != READ_END; count++)
        json_decref(row.cells);
    return count;
}

/* An API's export is often one object, with the rows under a key. It would be one huge task. */
static int check_not_wrapper(const struct batch_row *row, struct error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach (row->cells, key, value)
        if (!row->inputs && !json_object_get(row->input, TASK_COLUMN) &&
            json_is_object(json_array_get(value, 0)))
            return error_set(err,
                             "this is one object, with a list under \"%.60s\"; if those are "
                             "the rows, save that list alone, and otherwise add --task",
                             key);
    return 0;
}

/* Fails only if the temporary files do. The reason why a row is bad is put in `fault`. */
static int record_key(struct batch_rows *rows, struct counter *seen, const struct batch_row *row,
                      struct error *fault, struct error *err)
{
    g_autofree char *id = row->has_own_id ? json_write(row->id, 0) : NULL;
    struct sightings earlier;
    if (counter_add(seen, id ? id : row->digest, row->line, &earlier, err) < 0)
        return -1;
    if (id && earlier.count)
        error_set(fault,
                  "the id %.100s is used twice, first on line %" PRIu64 "; give each row its own",
                  id, earlier.first_line);
    /* Not the line's number, which changes when a line is added above. */
    fprintf(rows->keys, "%s %" PRIu64 " %s\n", row->digest, earlier.count, id ? id : "");
    return 0;
}

static int check_all(struct batch_rows *rows, const struct row_rules *rules,
                     const struct row_checks *checks, struct error *err)
{
    const char *name = table_name(rows->table);
    rows->count = count_rows(rows->table);
    g_autoptr(Counter) seen = counter_create(rows->count, err);
    if (!seen)
        return -1;
    table_rewind(rows->table);
    for (size_t i = 0; i < rows->count; i++) {
        struct error fault;
        *fault.text = '\0';
        struct table_row source;
        bool is_read = table_read(rows->table, &source, &fault) == READ_OK;
        g_autoptr(BatchRow) row = is_read ? row_make(rows->maker, &source, &fault) : NULL;
        bool is_good = row &&
                       (rows->count > 1 || rules->task || check_not_wrapper(row, &fault) == 0) &&
                       (!checks->check || checks->check(checks->context, row, &fault) == 0);
        if (is_good)
            *fault.text = '\0';
        if (is_good && record_key(rows, seen, row, &fault, err) < 0)
            return -1;
        if (is_good && !*fault.text)
            continue;
        rows->bad_count++;
        error_set(&fault, "%s:%zu: %s", name, source.line, fault.text);
        checks->on_bad_row(checks->context, fault.text);
    }
    if (table_check(rows->table, err) < 0 || scratch_check(rows->keys, err) < 0)
        return -1;
    if (rows->bad_count)
        return error_set(err, "%s has %zu bad row%s, so nothing was run", name, rows->bad_count,
                         rows->bad_count == 1 ? "" : "s");
    return rows->count ? 0 : error_set(err, "%s has no tasks; put one in each row", name);
}

struct batch_rows *batch_rows_check(struct table *table, const struct pipeline *pipeline,
                                    const struct row_rules *rules, const struct row_checks *checks,
                                    struct error *err)
{
    g_autoptr(BatchRows) rows = g_new(struct batch_rows, 1);
    *rows = (struct batch_rows){table, .key = g_string_new(NULL)};
    if (!(rows->maker = row_maker_create(pipeline, rules, table, err)) ||
        !(rows->keys = scratch_open(NULL, err)) || check_all(rows, rules, checks, err) < 0)
        return NULL;
    return g_steal_pointer(&rows);
}

void batch_rows_destroy(struct batch_rows *rows)
{
    if (!rows)
        return;
    row_maker_destroy(rows->maker);
    scratch_close(rows->keys);
    g_string_free(rows->key, TRUE);
    g_free(rows);
}

size_t batch_rows_count(const struct batch_rows *rows)
{
    return rows->count;
}

void batch_rows_describe_left_out(const struct batch_rows *rows, GPtrArray *notes)
{
    table_describe_skipped(rows->table, notes);
    row_maker_describe_unused(rows->maker, notes);
}

void batch_rows_rewind(struct batch_rows *rows)
{
    table_rewind(rows->table);
    rewind(rows->keys);
}

const char *batch_rows_next_key(struct batch_rows *rows, struct error *err)
{
    if (scratch_read_line(rows->keys, rows->key, SIZE_MAX))
        return rows->key->str;
    error_set_errno(err, "cannot read a temporary file");
    return NULL;
}

struct batch_row *batch_rows_next(struct batch_rows *rows, const char **key, struct error *err)
{
    if (!(*key = batch_rows_next_key(rows, err)))
        return NULL;
    struct table_row source;
    if (table_read(rows->table, &source, err) != READ_OK) {
        error_set_errno(err, "cannot read a temporary file");
        return NULL;
    }
    g_autoptr(BatchRow) row = row_make(rows->maker, &source, err);
    if (row && g_str_has_prefix(*key, row->digest))
        return g_steal_pointer(&row);
    error_set(err, "%s:%zu: %s", table_name(rows->table), source.line,
              row ? "a file that the row names has changed since the batch began" : err->text);
    return NULL;
}
