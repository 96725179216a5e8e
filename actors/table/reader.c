#include "actors/table/reader.h"

#include <string.h>

#include "actors/table/csv_record.h"
#include "actors/table/csv_rows.h"
#include "actors/table/json_rows.h"
#include "actors/table/number.h"
#include "actors/table/scratch.h"
#include "actors/table/snapshot.h"
#include "common/base/text.h"

const char *const table_format_names[] = {"", "csv", "tsv", "json", "lines", NULL};

/* Bits, for the decimal marks that a column's cells are sure to use. */
enum { USES_POINT = 1, USES_COMMA = 2, WAS_SCANNED = 4 };

struct table {
    char *name;
    enum table_format format; /* TABLE_CSV stands for any delimiter */
    struct cursor cursor;
    struct position first_row;
    size_t rows_read;
    struct csv_rows csv;
    struct json_rows json;
    char decimal_mark;
    GHashTable *marks; /* by heading */
};

static bool has_extension(const char *name, const char *const *extensions)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return strrchr(lower, '.') && g_strv_contains(extensions, strrchr(lower, '.') + 1);
}

#define HAS_EXTENSION(name, ...) has_extension((name), (const char *const[]){__VA_ARGS__, NULL})

static enum table_format format_by_extension(const char *name)
{
    if (HAS_EXTENSION(name, "csv"))
        return TABLE_CSV;
    if (HAS_EXTENSION(name, "tsv", "tab"))
        return TABLE_TSV;
    return HAS_EXTENSION(name, "json", "jsonl", "ndjson") ? TABLE_JSON : TABLE_ANY;
}

static bool begins_with(struct cursor *cursor, const char *pattern)
{
    char start[KIB] = {0};
    cursor_seek(cursor, (struct position){0, 1});
    return fread(start, 1, sizeof start - 1, cursor->file) &&
           g_regex_match_simple(pattern, start, G_REGEX_RAW | G_REGEX_ANCHORED, 0);
}

/* A task can begin with a bracket too, so a key or a first item must follow. */
static bool begins_as_json(struct cursor *cursor)
{
    return begins_with(cursor, "\\s*(\\[\\s*[{\"]|\\[\\s*\\]\\s*\\z|\\{\\s*\"[^\"]*\"\\s*:)");
}

/* Each of these would otherwise be reported as something else, on many lines. */
static int check_beginning(struct table *table, struct error *err)
{
    if (table->format != TABLE_LINES && begins_with(&table->cursor, "\\s*```\\w*\\n"))
        return error_set(
            err,
            "%s begins with the fence of a Markdown block; keep only the lines between the fences",
            table->name);
    if (table->format == TABLE_JSON && begins_with(&table->cursor, "\\s*(//|/\\*|#)"))
        return error_set(err, "%s begins with a comment, which JSON does not allow; remove it",
                         table->name);
    return 0;
}

static bool header_matches(struct table *table, const char *pattern)
{
    g_autoptr(GString) line = g_string_new(NULL);
    cursor_seek(&table->cursor, table->csv.layout.header);
    scratch_read_line(table->cursor.file, line, 4 * KIB);
    return g_regex_match_simple(pattern, line->str, G_REGEX_RAW, 0);
}

/* For a pipe or a .txt file, which is a list of tasks unless its header shows it to be a table. */
static int guess_format(struct table *table, struct header_hints hints, struct error *err)
{
    const struct csv_layout *layout = &table->csv.layout;
    bool is_named = layout->known_columns > 1 || (layout->known_columns && layout->width > 1 &&
                                                  layout->is_regular && !layout->title_line);
    bool is_table = layout->is_declared || is_named || g_hash_table_size(hints.required);
    table->format =
        is_table && (layout->known_columns || layout->width > 1) ? TABLE_CSV : TABLE_LINES;
    if (table->format == TABLE_CSV || !layout->is_regular || layout->title_line ||
        !header_matches(table,
                        "^(\"?[A-Za-z][\\w -]{0,30}\"?[,;\\t](?! ))+\"?[A-Za-z][\\w -]{0,30}\"?$"))
        return 0;
    return error_set(err,
                     "%s:%zu: this may be the header of a table, or a task; add --format csv or "
                     "--format lines",
                     table->name, layout->header.line);
}

/* An email address, a link, a date, an id such as T-1001, or a sentence. A question can be a
 * survey's heading, so it does not count. */
static bool looks_like_value(const char *cell)
{
    return g_regex_match_simple("\\w@\\w+\\.|://|^\\d{1,4}[-/.]\\d{1,2}[-/.]\\d{1,4}|"
                                "^[A-Za-z]*[-#]\\d{3,}$|\\S \\S+ \\S*\\w{4}[.!]$",
                                cell, G_REGEX_RAW, 0);
}

static int check_header(const struct table *table, struct error *err)
{
    const struct csv_layout *layout = &table->csv.layout;
    if (layout->rival_delimiter)
        return error_set(err,
                         "the cells could be separated by \"%c\" or by \"%c\"; say which in a "
                         "first line, such as sep=%c",
                         layout->delimiter, layout->rival_delimiter, layout->delimiter);
    if (layout->known_columns || !layout->width)
        return 0;
    const char *first = table->csv.headings->len ? table->csv.headings->pdata[0] : "";
    g_autofree char *number = number_with_mark(first, '.');
    bool has_value = number != NULL;
    for (guint i = 0; i < table->csv.headings->len && layout->width > 1; i++)
        has_value |=
            table->csv.headings->pdata[i] && looks_like_value(table->csv.headings->pdata[i]);
    if (has_value)
        return error_set(err, "this looks like a row, and not a header; add a first line that "
                              "names the columns, or if it is one, use a column in --task or --id");
    if (layout->width == 1)
        return error_set(err, "this may be a header or a task; name the column \"task\" or use it "
                              "in --task, or add --format lines for a file with no header");
    return 0;
}

static int find_form(struct table *table, const struct table_options *options, struct error *err)
{
    table->format = options->format ? options->format : format_by_extension(table->name);
    if (check_beginning(table, err) < 0)
        return -1;
    if (!table->format && !HAS_EXTENSION(table->name, "txt") && begins_as_json(&table->cursor))
        table->format = TABLE_JSON;
    if (table->format == TABLE_JSON)
        table->json.form = json_rows_find_form(&table->cursor);
    if (table->format == TABLE_JSON || table->format == TABLE_LINES)
        return 0;
    table->csv.layout = csv_layout_find(&table->cursor, options->hints,
                                        table->format == TABLE_TSV ? '\t' : NO_DELIMITER);
    if (!table->format && guess_format(table, options->hints, err) < 0)
        return -1;
    if (table->format == TABLE_LINES)
        return 0;
    table->format = TABLE_CSV;
    if (csv_rows_begin(&table->csv, &table->cursor, err) < 0 || check_header(table, err) < 0)
        return error_set(err, "%s:%zu: %s", table->name, table_header_line(table), err->text);
    table->first_row = cursor_position(&table->cursor);
    return 0;
}

struct table *table_open(int fd, const struct table_options *options, struct error *err)
{
    g_autoptr(Table) table = g_new(struct table, 1);
    *table = (struct table){g_strdup(options->name), .first_row = {0, 1},
                            .decimal_mark = options->decimal_mark,
                            .marks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    if (HAS_EXTENSION(table->name, "xlsx", "xls", "xlsm", "ods", "numbers")) {
        error_set(err, "%s is a workbook; save its sheet as \"CSV UTF-8\"", table->name);
        return NULL;
    }
    if (!(table->cursor.file = snapshot_take(fd, table->name, err)) ||
        find_form(table, options, err) < 0)
        return NULL;
    table_rewind(table);
    return g_steal_pointer(&table);
}

void table_close(struct table *table)
{
    if (!table)
        return;
    scratch_close(table->cursor.file);
    csv_rows_clear(&table->csv);
    g_hash_table_unref(table->marks);
    g_free(table->name);
    g_free(table);
}

static enum read_outcome read_line(struct cursor *cursor, struct table_row *row, struct error *err)
{
    g_autoptr(GString) line = g_string_new(NULL);
    do {
        row->line = cursor->line++;
        if (!scratch_read_line(cursor->file, line, ROW_BYTES_MAX))
            return READ_END;
        if (line->len > ROW_BYTES_MAX) {
            error_set(err, "the task is larger than the limit of %zu MiB; split it",
                      TEXT_BYTES_MAX / MIB);
            return READ_BAD;
        }
    } while (text_is_blank(line->str));
    row->cells = json_pack("{ss}", "task", g_strstrip(line->str));
    return READ_OK;
}

enum read_outcome table_read(struct table *table, struct table_row *row, struct error *err)
{
    *row = (struct table_row){0};
    struct cursor *cursor = &table->cursor;
    enum read_outcome outcome;
    if (table->format == TABLE_CSV)
        outcome = csv_rows_read(&table->csv, cursor, &row->line, &row->cells, err);
    else if (table->format == TABLE_JSON)
        outcome = json_rows_read(&table->json, cursor, &row->line, &row->cells, err);
    else
        outcome = read_line(cursor, row, err);
    bool spans_lines = table->format == TABLE_CSV || table->json.form != JSON_FORM_LINES;
    row->number = spans_lines ? ++table->rows_read : row->line;
    return outcome;
}

void table_rewind(struct table *table)
{
    cursor_seek(&table->cursor, table->first_row);
    table->json = (struct json_rows){table->json.form};
    table->rows_read = 0;
}

int table_check(struct table *table, struct error *err)
{
    return scratch_check(table->cursor.file, err);
}

const char *table_name(const struct table *table)
{
    return table->name;
}

const GPtrArray *table_headings(const struct table *table)
{
    return table->csv.headings;
}

size_t table_header_line(const struct table *table)
{
    return table->csv.layout.header.line;
}

void table_describe_skipped(const struct table *table, GPtrArray *notes)
{
    if (table->format == TABLE_CSV && table->csv.layout.title_line)
        g_ptr_array_add(notes,
                        g_strdup_printf("%s: the header is on line %zu, and what stands above it "
                                        "was taken for a title",
                                        table->name, table_header_line(table)));
    else if (table->format == TABLE_CSV && table->csv.layout.width &&
             !table->csv.layout.known_columns)
        g_ptr_array_add(notes, g_strdup_printf("%s: line %zu was taken for the header, and is not "
                                               "run; if it is a row, add a header above it",
                                               table->name, table_header_line(table)));
    if (table->csv.repeated_header_line)
        g_ptr_array_add(notes, g_strdup_printf("%s: rows that repeat the header were skipped, the "
                                               "first on line %zu",
                                               table->name, table->csv.repeated_header_line));
}

static unsigned mark_in_cell(const char *cell)
{
    g_autofree char *with_point = cell ? number_with_mark(cell, '.') : NULL;
    g_autofree char *with_comma = cell ? number_with_mark(cell, ',') : NULL;
    if (!with_point == !with_comma)
        return 0;
    return with_point ? USES_POINT : USES_COMMA;
}

/* In another column 1.5 may be a version and 1,2 a list, but 1,234.5 can only be a number. */
static unsigned marks_in_long_numbers(json_t *cells)
{
    unsigned marks = 0;
    for (void *at = json_object_iter(cells); at; at = json_object_iter_next(cells, at)) {
        const char *cell = json_string_value(json_object_iter_value(at));
        if (cell && strchr(cell, '.') && strchr(cell, ','))
            marks |= mark_in_cell(cell);
    }
    return marks;
}

/* Reads the whole table the first time that a column is asked about. */
static unsigned marks_in_column(struct table *table, const char *heading)
{
    unsigned marks = GPOINTER_TO_UINT(g_hash_table_lookup(table->marks, heading));
    if (marks)
        return marks & ~WAS_SCANNED;
    struct position here = cursor_position(&table->cursor);
    struct json_rows json = table->json;
    size_t rows_read = table->rows_read;
    unsigned elsewhere = 0;
    struct table_row row;
    struct error unused;
    for (table_rewind(table); table_read(table, &row, &unused) != READ_END;
         json_decref(row.cells)) {
        marks |= mark_in_cell(json_string_value(json_object_get(row.cells, heading)));
        elsewhere |= marks_in_long_numbers(row.cells);
    }
    marks = marks ? marks : elsewhere;
    cursor_seek(&table->cursor, here);
    table->json = json;
    table->rows_read = rows_read;
    g_hash_table_insert(table->marks, g_strdup(heading), GUINT_TO_POINTER(marks | WAS_SCANNED));
    return marks;
}

int table_read_number(struct table *table, const char *heading, const char *cell, bool is_whole,
                      char **number, struct error *err)
{
    char given = table->decimal_mark;
    g_autofree char *with_point = given == ',' ? NULL : number_with_mark(cell, '.');
    g_autofree char *with_comma = given == '.' ? NULL : number_with_mark(cell, ',');
    unsigned marks = with_point ? USES_POINT : USES_COMMA;
    if (with_point && with_comma && !g_str_equal(with_point, with_comma)) {
        marks = marks_in_column(table, heading);
        /* Programs write 1.234 for a fraction. Semicolons are the sign of a locale that does not.
         */
        if (!marks && strchr(cell, '.') && !is_whole && table->csv.layout.delimiter != ';')
            marks = USES_POINT;
    }
    *number = NULL;
    if (marks != USES_POINT && marks != USES_COMMA)
        return error_set(
            err, "\"%.40s\" could be %.40s or %.40s; add --decimal point or --decimal comma", cell,
            with_point, with_comma);
    *number = marks == USES_POINT ? g_steal_pointer(&with_point) : g_steal_pointer(&with_comma);
    return 0;
}
