#include "actors/table/json_rows.h"

#include "actors/table/scratch.h"
#include "common/base/text.h"

static int take_char(struct cursor *cursor)
{
    int c = getc_unlocked(cursor->file);
    cursor->line += c == '\n';
    return c;
}

static int peek_past_space(struct cursor *cursor)
{
    int c;
    while ((c = take_char(cursor)) == ' ' || c == '\t' || c == '\n')
        continue;
    return ungetc(c, cursor->file);
}

/* Takes the text of one value by its brackets and quotes, and leaves the parsing to jansson. False
 * if the value has no end, so that nothing after it can be trusted. */
static bool take_value(struct cursor *cursor, GString *text)
{
    size_t depth = 0;
    bool in_string = false, is_escaped = false;
    for (int c; text->len <= ROW_BYTES_MAX && (c = take_char(cursor)) != EOF;) {
        if (!in_string && !depth && text->len && (c == ',' || c == ']'))
            return ungetc(c, cursor->file) != EOF;
        g_string_append_c(text, (char)c);
        if (in_string && c == '\n')
            return false;
        if (in_string) {
            in_string = is_escaped || c != '"';
            is_escaped = !is_escaped && c == '\\';
        } else if (c == '"') {
            in_string = true;
        } else if (c == '{' || c == '[') {
            depth++;
        } else if ((c == '}' || c == ']') && depth && !--depth) {
            return true;
        }
    }
    return false;
}

enum json_form json_rows_find_form(struct cursor *cursor)
{
    cursor_seek(cursor, (struct position){0, 1});
    if (peek_past_space(cursor) == '[')
        return JSON_FORM_ARRAY;
    size_t line = cursor->line;
    g_autoptr(GString) first = g_string_new(NULL);
    bool is_whole = take_value(cursor, first) && *first->str == '{';
    return is_whole && cursor->line > line ? JSON_FORM_SEQUENCE : JSON_FORM_LINES;
}

static enum read_outcome parse_row(const GString *text, enum json_form form, size_t *line,
                                   json_t **cells, struct error *err)
{
    const char *rule = form == JSON_FORM_LINES ? "each line must be one JSON object"
                                               : "each row must be a JSON object";
    if (text->len > ROW_BYTES_MAX) {
        error_set(err, "the row is larger than the limit of %zu MiB; split it",
                  ROW_BYTES_MAX / MIB);
        return READ_BAD;
    }
    json_error_t problem;
    g_autoptr(json_t) value =
        json_read(text->str, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    if (json_is_object(value))
        *cells = g_steal_pointer(&value);
    else if (json_is_string(value) && form == JSON_FORM_ARRAY)
        *cells = json_pack("{sO}", "task", value);
    else if (value)
        error_set(err, "%s, such as {\"id\": \"a\", \"task\": \"...\"}", rule);
    else if (g_regex_match_simple("^\\s*(//|/\\*|#)", text->str, G_REGEX_RAW, 0))
        error_set(err, "JSON does not allow comments; remove this one");
    else if (json_error_code(&problem) == json_error_null_character)
        error_set(err, "a row cannot contain the character NUL");
    else
        error_set(err, "%s; %s", problem.text, rule);
    if (!*cells && !value && problem.line > 1)
        *line += (size_t)problem.line - 1;
    return *cells ? READ_OK : READ_BAD;
}

/* Steps over the bracket or comma before an item. */
static enum read_outcome find_item(struct json_rows *rows, struct cursor *cursor, struct error *err)
{
    peek_past_space(cursor);
    int mark = take_char(cursor);
    if (!rows->has_begun && peek_past_space(cursor) == ']')
        mark = take_char(cursor);
    bool is_first = !rows->has_begun;
    rows->has_begun = true;
    int next = peek_past_space(cursor);
    if (mark == ']' && next == EOF)
        return READ_END;
    if (mark == ']')
        error_set(err, "there is more text after the array's closing ]");
    else if (mark == EOF || next == EOF)
        error_set(err, "the array has no closing ], so the file may have been cut short");
    else if (!is_first && mark != ',')
        error_set(err, "a comma is missing between two rows");
    else if (next == ']')
        error_set(err, "JSON allows no comma after the last row; remove it");
    else
        return READ_OK;
    return READ_BAD;
}

enum read_outcome json_rows_read(struct json_rows *rows, struct cursor *cursor, size_t *line,
                                 json_t **cells, struct error *err)
{
    g_autoptr(GString) text = g_string_new(NULL);
    *cells = NULL;
    if (rows->form == JSON_FORM_LINES) {
        do {
            *line = cursor->line++;
            if (!scratch_read_line(cursor->file, text, ROW_BYTES_MAX))
                return READ_END;
        } while (text->len <= ROW_BYTES_MAX && text_is_blank(text->str));
        return parse_row(text, rows->form, line, cells, err);
    }
    if (rows->has_ended)
        return READ_END;
    enum read_outcome outcome = rows->form == JSON_FORM_ARRAY    ? find_item(rows, cursor, err)
                                : peek_past_space(cursor) == EOF ? READ_END
                                                                 : READ_OK;
    *line = cursor->line;
    rows->has_ended = outcome != READ_OK || !take_value(cursor, text);
    if (outcome != READ_OK)
        return outcome;
    outcome = parse_row(text, rows->form, line, cells, err);
    if (outcome != READ_OK || !rows->has_ended)
        return outcome;
    g_clear_pointer(cells, json_decref);
    error_set(err, "the file ends in the middle of this row");
    return READ_BAD;
}
