#include "actors/table/csv_rows.h"

#include "actors/table/csv_record.h"
#include "actors/table/heading.h"
#include "common/base/text.h"

/* pandas and R write a table's index as a first column with no name. */
#define INDEX_HEADING "column_1"

int csv_rows_begin(struct csv_rows *rows, struct cursor *cursor, struct error *err)
{
    rows->headings = g_ptr_array_new_with_free_func(g_free);
    rows->cells = g_ptr_array_new_with_free_func(g_free);
    cursor_seek(cursor, rows->layout.header);
    if (csv_record_read(cursor, rows->layout.delimiter, 0, rows->cells, err) == READ_BAD)
        return -1;
    if (rows->cells->len > COLUMNS_MAX)
        return error_set(err, "the header has more than %d columns", COLUMNS_MAX);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < rows->cells->len; i++) {
        char *heading = heading_trim(rows->cells->pdata[i]);
        g_ptr_array_add(rows->headings, heading);
        if (*heading && !g_hash_table_add(seen, heading))
            return error_set(err, "two columns are named \"%.100s\"; rename one", heading);
    }
    return 0;
}

void csv_rows_clear(struct csv_rows *rows)
{
    g_clear_pointer(&rows->headings, g_ptr_array_unref);
    g_clear_pointer(&rows->cells, g_ptr_array_unref);
}

static bool is_empty(const GPtrArray *cells)
{
    for (guint i = 0; i < cells->len; i++)
        if (!text_is_blank(cells->pdata[i]))
            return false;
    return true;
}

static bool repeats_header(const struct csv_rows *rows)
{
    if (rows->cells->len != rows->headings->len || rows->cells->len == 1)
        return false;
    for (guint i = 0; i < rows->cells->len; i++) {
        g_autofree char *cell = heading_trim(rows->cells->pdata[i]);
        if (!g_str_equal(cell, rows->headings->pdata[i]))
            return false;
    }
    return true;
}

static int fail_width(const struct csv_rows *rows, struct error *err)
{
    guint count = rows->cells->len;
    char delimiter = rows->layout.delimiter;
    g_autofree char *remedy =
        count < rows->headings->len
            ? g_strdup("add the missing ones, and quote a cell that has a line break")
            : g_strdup_printf("quote a cell that has a %s",
                              delimiter == '\t' ? "tab" : (char[]){'"', delimiter, '"', '\0'});
    return error_set(err, "the row has %u cell%s, but the header on line %zu has %u; %s", count,
                     count == 1 ? "" : "s", rows->layout.header.line, rows->headings->len, remedy);
}

static int name_cells(const struct csv_rows *rows, json_t *object, struct error *err)
{
    const GPtrArray *headings = rows->headings;
    const GPtrArray *cells = rows->cells;
    for (guint i = 0; i < MAX(headings->len, cells->len); i++) {
        const char *heading = i < headings->len ? headings->pdata[i] : NULL;
        const char *cell = i < cells->len ? cells->pdata[i] : NULL;
        bool is_named = heading && *heading;
        if (!is_named && text_is_blank(cell))
            continue;
        if (!heading || !cell)
            return fail_width(rows, err);
        if (!is_named && (i > 0 || g_ptr_array_find_with_equal_func(rows->headings, INDEX_HEADING,
                                                                    g_str_equal, NULL)))
            return error_set(err, "column %u has text, but no name in the header on line %zu",
                             i + 1, rows->layout.header.line);
        json_object_set_new_nocheck(object, is_named ? heading : INDEX_HEADING,
                                    json_string_nocheck(cell));
    }
    return 0;
}

enum read_outcome csv_rows_read(struct csv_rows *rows, struct cursor *cursor, size_t *line,
                                json_t **cells, struct error *err)
{
    for (;;) {
        *line = cursor->line;
        enum read_outcome outcome =
            csv_record_read(cursor, rows->layout.delimiter, rows->headings->len, rows->cells, err);
        if (outcome != READ_OK)
            return outcome;
        if (rows->cells->len > COLUMNS_MAX) {
            error_set(err, "the row has more than %d cells", COLUMNS_MAX);
            return READ_BAD;
        }
        if (is_empty(rows->cells))
            continue;
        if (!repeats_header(rows))
            break;
        if (!rows->repeated_header_line)
            rows->repeated_header_line = *line;
    }
    g_autoptr(json_t) object = json_object();
    if (name_cells(rows, object, err) < 0)
        return READ_BAD;
    *cells = g_steal_pointer(&object);
    return READ_OK;
}
