#include "common/base/text.h"

#include <glib.h>
#include <string.h>

char *text_from_bytes(const char *bytes, size_t size)
{
    return size ? g_utf8_make_valid(bytes, (gssize)size) : g_strdup("");
}

char *text_from_file(const char *bytes, size_t size, size_t *bad_line)
{
    static const char mark[] = "\xEF\xBB\xBF";
    const char *end = bytes + size;
    const char *bad = NULL;
    if (size && !g_utf8_validate_len(bytes, size, &bad)) {
        *bad_line = 1;
        for (const char *at = bytes; at < bad; at++)
            *bad_line += *at == '\n';
        return NULL;
    }
    if (size >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0)
        bytes += strlen(mark);
    GString *text = g_string_sized_new(size);
    for (const char *at = bytes; at < end; at++)
        if (*at != '\r' || at + 1 == end || at[1] != '\n')
            g_string_append_c(text, *at);
    return g_string_free(text, FALSE);
}

size_t text_fit(const char *text, size_t bytes_max)
{
    size_t length = strnlen(text, bytes_max);
    while (length > 0 && ((unsigned char)text[length] & 0xC0) == 0x80)
        length--;
    return length;
}

bool text_is_blank(const char *text)
{
    for (; text && *text; text = g_utf8_next_char(text))
        if (!g_unichar_isspace(g_utf8_get_char(text)))
            return false;
    return true;
}

static bool reorders_line(gunichar c)
{
    return (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

char *text_for_terminal(const char *text)
{
    g_autofree char *valid = text_from_bytes(text, strlen(text));
    GString *shown = g_string_sized_new(strlen(valid));
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (c == '\r' && at[1] == '\n')
            continue;
        if ((g_unichar_iscntrl(c) && c != '\n' && c != '\t') || reorders_line(c))
            g_string_append_printf(shown, "\\u%04x", c);
        else
            g_string_append_unichar(shown, c);
    }
    return g_string_free(shown, FALSE);
}

char *text_line_for_terminal(const char *text)
{
    return g_strdelimit(text_for_terminal(text), "\n\t", ' ');
}
