#include "actors/cli/table.h"

#include "actors/cli/print.h"

#define GAP 2

void table_add_cells(GPtrArray *cells, const char *const *row, size_t count)
{
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(cells, (char *)(row[i] ? row[i] : "-"));
}

void table_print(const GPtrArray *cells, size_t columns)
{
    g_autofree size_t *widths = g_new0(size_t, columns);
    for (size_t i = 0; i < cells->len; i++)
        widths[i % columns] = MAX(widths[i % columns], text_columns(cells->pdata[i]));
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < cells->len; i++) {
        const char *cell = cells->pdata[i];
        g_string_append_printf(line, "%s%*s", cell,
                               (int)(widths[i % columns] - text_columns(cell) + GAP), "");
        if (i % columns == columns - 1) {
            print(stdout, i < columns ? BOLD : PLAIN, "%s\n", g_strchomp(line->str));
            g_string_truncate(line, 0);
        }
    }
}
