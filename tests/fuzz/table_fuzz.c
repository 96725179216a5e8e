/* The table reader. Any file is read to its end or refused, and reads the same twice. Any text that
 * is quoted as a cell comes back unchanged. */
#include <unistd.h>

#include "actors/table/heading.h"
#include "actors/table/reader.h"
#include "tests/fuzz/fuzz.h"

static struct table *open_bytes(struct bytes bytes, const char *name, struct arena *arena)
{
    g_autoptr(GHashTable) required = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) optional = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(optional, "id");
    g_hash_table_add(optional, "task");
    int fd;
    fuzz_file(bytes, &fd, arena);
    lseek(fd, 0, SEEK_SET);
    struct error err;
    struct table *table =
        table_open(fd, &(struct table_options){name, .hints = {required, optional}}, &err);
    close(fd);
    REQUIRE(table || is_text(err.text));
    return table;
}

static void check_cells(struct table *table, json_t *cells)
{
    const char *heading;
    json_t *cell;
    json_object_foreach (cells, heading, cell) {
        g_autofree char *key = heading_key(heading);
        g_autofree char *number = NULL;
        REQUIRE(is_text(heading) && is_text(key));
        if (!json_is_string(cell))
            continue;
        REQUIRE(is_text(json_string_value(cell)));
        table_read_number(table, heading, json_string_value(cell), false, &number,
                          &(struct error){0});
        g_autoptr(json_t) value = json_read(number, JSON_DECODE_ANY, NULL);
        REQUIRE(!number || json_is_number(value));
    }
}

/* Each row, or the line of a bad one. */
static json_t *read_all(struct table *table, size_t bytes)
{
    json_t *rows = json_array();
    struct table_row row;
    struct error err;
    size_t last_line = 0;
    table_rewind(table);
    for (enum read_outcome outcome; (outcome = table_read(table, &row, &err)) != READ_END;) {
        REQUIRE(row.line >= MAX(last_line, 1) && json_array_size(rows) <= bytes);
        REQUIRE(outcome == READ_OK ? json_is_object(row.cells) : !row.cells && is_text(err.text));
        last_line = outcome == READ_OK ? row.line : last_line;
        check_cells(table, row.cells);
        json_array_append_new(rows, row.cells ? row.cells : json_integer((json_int_t)row.line));
    }
    return rows;
}

static void check_quoting(const char *text, char delimiter, struct arena *arena)
{
    if (strchr(text, '\r') || strstr(text, "\n\uFEFF"))
        return;
    g_autoptr(GString) cell = g_string_new(text);
    g_string_replace(cell, "\"", "\"\"", 0);
    const char *file = arena_printf(arena, "id%ctask\n1%c\"%s\"\n2%clast", delimiter, delimiter,
                                    cell->str, delimiter);
    g_autoptr(Table) table = open_bytes((struct bytes){file, strlen(file)}, "t.csv", arena);
    REQUIRE(table);
    g_autoptr(json_t) rows = read_all(table, strlen(file));
    g_autoptr(json_t) expected =
        json_pack("[{ssss}{ssss}]", "id", "1", "task", text, "id", "2", "task", "last");
    REQUIRE(json_equal(rows, expected));
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    for (const char *const *name = (const char *[]){"t.csv", "t.json", "piped", NULL}; *name;
         name++) {
        g_autoptr(Table) table = open_bytes(input, *name, arena);
        if (!table)
            continue;
        g_autoptr(json_t) first = read_all(table, input.size);
        g_autoptr(json_t) second = read_all(table, input.size);
        REQUIRE(json_equal(first, second));
    }
    check_quoting(fuzz_text(input, arena), fuzz_hash(input) % 2 ? ',' : ';', arena);
}
