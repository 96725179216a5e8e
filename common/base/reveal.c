#include "common/base/reveal.h"

#include <string.h>

#define TAB_MARK 0x21E5
#define NEWLINE_MARK 0x23CE

/* Letters, marks and symbols that draw nothing: Unicode's Default_Ignorable_Code_Point outside the
 * categories below, and a few blanks. */
static const gunichar blanks[][2] = {
    {0x034F, 0x034F}, {0x115F, 0x1160},   {0x17B4, 0x17B5},   {0x180B, 0x180F},
    {0x2800, 0x2800}, {0x3164, 0x3164},   {0xFE00, 0xFE0F},   {0xFFA0, 0xFFA0},
    {0xFFFC, 0xFFFC}, {0x16FE4, 0x16FE4}, {0x1D159, 0x1D159}, {0xE0000, 0xE0FFF},
};

static bool is_hidden(gunichar c)
{
    if (c >= ' ' && c <= '~')
        return false;
    switch (g_unichar_type(c)) {
    case G_UNICODE_CONTROL:
    case G_UNICODE_FORMAT:
    case G_UNICODE_UNASSIGNED:
    case G_UNICODE_PRIVATE_USE:
    case G_UNICODE_SURROGATE:
    case G_UNICODE_LINE_SEPARATOR:
    case G_UNICODE_PARAGRAPH_SEPARATOR:
    case G_UNICODE_SPACE_SEPARATOR:
        return true;
    default:
        break;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(blanks); i++)
        if (c >= blanks[i][0] && c <= blanks[i][1])
            return true;
    return false;
}

static bool needs_code_point(gunichar c, const char *next)
{
    return is_hidden(c) || c == TAB_MARK || c == NEWLINE_MARK ||
           (c == '<' && strncmp(next, "U+", 2) == 0) || (c == ' ' && (!*next || *next == '\n'));
}

static char *reveal(const char *text, bool has_lines)
{
    GString *shown = g_string_sized_new(strlen(text));
    for (const char *at = text, *next; *at; at = next) {
        gunichar c = g_utf8_get_char(at);
        next = g_utf8_next_char(at);
        if (has_lines && c == '\n')
            g_string_append_unichar(shown, *next ? c : NEWLINE_MARK);
        else if (has_lines && c == '\t')
            g_string_append_c(g_string_append_unichar(shown, TAB_MARK), '\t');
        else if (needs_code_point(c, next))
            g_string_append_printf(shown, "<U+%04X>", c);
        else
            g_string_append_len(shown, at, next - at);
    }
    return g_string_free(shown, FALSE);
}

char *reveal_text(const char *text)
{
    return reveal(text, true);
}

char *reveal_line(const char *text)
{
    return reveal(text, false);
}

/* A string is shown bare, so that a script can be read, unless it would pass for another value. */
static char *value_text(const json_t *value)
{
    const char *string = json_string_value(value);
    g_autoptr(json_t) other =
        string && !strchr(string, '\n') ? json_read(string, JSON_DECODE_ANY, NULL) : NULL;
    return string && *string && !other ? g_strdup(string) : json_write(value, 0);
}

char *reveal_argument(const char *name, const json_t *value)
{
    g_autofree char *label = reveal_line(name);
    g_autofree char *text = value_text(value);
    g_autofree char *shown = reveal_text(text);
    GString *lines = g_string_new(label);
    g_string_append(lines, strchr(shown, '\n') ? ":\n  " : ": ");
    for (const char *at = shown; *at; at++) {
        g_string_append_c(lines, *at);
        if (*at == '\n')
            g_string_append(lines, "  ");
    }
    return g_string_free(lines, FALSE);
}

static void add_line(GString *lines, char *owned)
{
    g_string_append(g_string_append_c(lines, '\n'), owned);
    g_free(owned);
}

char *reveal_call(const char *tool, const char *arguments)
{
    g_autofree char *title = reveal_line(tool);
    GString *lines = g_string_new(title);
    g_autoptr(json_t) object = json_read(arguments, JSON_REJECT_DUPLICATES, NULL);
    if (!json_is_object(object))
        add_line(lines, reveal_line(arguments));
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value)
        add_line(lines, reveal_argument(name, value));
    return g_string_free(lines, FALSE);
}

char *reveal_json(const char *json)
{
    GString *shown = g_string_sized_new(strlen(json));
    const char *copied = json;
    for (const char *at = json; *at; at = g_utf8_next_char(at)) {
        gunichar c = *at >= ' ' && *at <= '~' ? (gunichar)*at : g_utf8_get_char(at);
        if (!is_hidden(c))
            continue;
        g_string_append_len(shown, copied, at - copied);
        copied = g_utf8_next_char(at);
        /* Valid JSON has these only between its tokens. */
        if (c == '\n' || c == '\r' || c == '\t')
            g_string_append_c(shown, ' ');
        else if (c <= 0xFFFF)
            g_string_append_printf(shown, "\\u%04x", c);
        else /* a surrogate pair */
            g_string_append_printf(shown, "\\u%04x\\u%04x", 0xD800 + ((c - 0x10000) >> 10),
                                   0xDC00 + (c & 0x3FF));
    }
    return g_string_free(g_string_append(shown, copied), FALSE);
}
