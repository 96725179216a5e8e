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

void table_print_keys(struct key_row_list keys, struct arena *arena)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new();
    table_add(cells, "NAME", "ROLE", "ADDED");
    EACH (key, keys) {
        g_autoptr(GDateTime) added = g_date_time_new_from_unix_local(key->added / 1000);
        table_add(cells, key->name, peer_role_names[key->role],
                  arena_adopt(arena, g_date_time_format(added, "%F %R")));
    }
    table_print(cells, 3);
}
