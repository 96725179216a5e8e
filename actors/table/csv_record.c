#include "actors/table/csv_record.h"

#include <csv.h>
#include <string.h>

#include "actors/table/scratch.h"

#define LENIENT CSV_REPALL_NL
#define STRICT (CSV_REPALL_NL | CSV_STRICT)

struct record {
    GPtrArray *cells;
    bool has_ended;
    size_t lines, bytes;
    size_t full_lines; /* those that, quotes aside, have as many cells as the header */
};

static void on_cell(void *text, size_t size, void *context)
{
    struct record *record = context;
    if (record->cells->len <= COLUMNS_MAX)
        g_ptr_array_add(record->cells, g_strndup(size ? text : "", size));
}

static void on_record_end(UNUSED int terminator, void *context)
{
    ((struct record *)context)->has_ended = true;
}

/* A quote in an unquoted cell, as in `a 5" disk`, can only be text. A stray one in a quoted cell is
 * refused, since a lenient parser would swallow the rows that follow. */
static bool parse_line(struct csv_parser *parser, const GString *line, struct record *record)
{
    for (size_t at = 0;;) {
        csv_set_opts(parser, STRICT);
        at += csv_parse(parser, line->str + at, line->len - at, on_cell, on_record_end, record);
        if (at == line->len || parser->quoted)
            return at == line->len;
        csv_set_opts(parser, LENIENT);
        csv_parse(parser, line->str + at++, 1, on_cell, on_record_end, record);
    }
}

static size_t count_cells(const char *line, char delimiter)
{
    size_t count = 1;
    for (; *line; line++)
        count += *line == delimiter;
    return count;
}

static enum read_outcome parse_record(struct cursor *cursor, struct csv_parser *parser,
                                      size_t width, struct record *record, struct error *err)
{
    g_autoptr(GString) line = g_string_new(NULL);
    while (!record->has_ended && scratch_read_line(cursor->file, line, ROW_BYTES_MAX)) {
        cursor->line++;
        record->lines++;
        record->full_lines += count_cells(line->str, (char)csv_get_delim(parser)) == width;
        if ((record->bytes += line->len + 1) > ROW_BYTES_MAX) {
            error_set(err, "the row is larger than the limit of %zu MiB, or a quote is not closed",
                      ROW_BYTES_MAX / MIB);
            return READ_BAD;
        }
        /* libcsv would otherwise grow its buffer 128 bytes at a time. */
        csv_set_blk_size(parser, record->bytes);
        if (!parse_line(parser, g_string_append_c(line, '\n'), record)) {
            error_set(err, "a quoted cell is not closed, or has a stray quote; write a quote "
                           "within a cell as \"\"");
            return READ_BAD;
        }
    }
    if (record->has_ended || !record->lines)
        return record->has_ended ? READ_OK : READ_END;
    error_set(err, "a quote is opened and never closed; write a quote within a cell as \"\"");
    return READ_BAD;
}

/* Databases write TSV with no quoting at all, so a cell may well begin with a quote. */
static bool read_without_quoting(struct cursor *cursor, struct position start, size_t width,
                                 GPtrArray *cells)
{
    struct position after = cursor_position(cursor);
    g_autoptr(GString) line = g_string_new(NULL);
    cursor_seek(cursor, start);
    scratch_read_line(cursor->file, line, ROW_BYTES_MAX);
    cursor->line++;
    if (line->len > ROW_BYTES_MAX || count_cells(line->str, '\t') != width) {
        cursor_seek(cursor, after);
        return false;
    }
    g_ptr_array_set_size(cells, 0);
    for (char *rest = line->str; rest;)
        g_ptr_array_add(cells, g_strstrip(g_strdup(strsep(&rest, "\t"))));
    return true;
}

enum read_outcome csv_record_read(struct cursor *cursor, char delimiter, size_t width,
                                  GPtrArray *cells, struct error *err)
{
    bool is_tsv = delimiter == '\t' && width > 1;
    struct position start = is_tsv ? cursor_position(cursor) : (struct position){0};
    struct record record = {cells};
    struct csv_parser parser;
    csv_init(&parser, STRICT);
    csv_set_delim(&parser, (unsigned char)delimiter);
    csv_set_realloc_func(&parser, g_realloc);
    csv_set_free_func(&parser, g_free);
    g_ptr_array_set_size(cells, 0);
    enum read_outcome outcome = parse_record(cursor, &parser, width, &record, err);
    csv_free(&parser);
    if (is_tsv && outcome == READ_BAD && read_without_quoting(cursor, start, width, cells))
        return READ_OK;
    if (is_tsv && outcome == READ_OK && record.lines > 1 && record.full_lines == record.lines) {
        error_set(err,
                  "this is either one row with a quoted cell or %zu rows with quotes in their "
                  "text; save the file as CSV",
                  record.lines);
        return READ_BAD;
    }
    return outcome;
}
