#include "actors/table/heading.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

static bool is_invisible(const char *at)
{
    gunichar c = g_utf8_get_char(at);
    return g_unichar_isspace(c) || g_unichar_type(c) == G_UNICODE_FORMAT;
}

char *heading_trim(const char *text)
{
    while (*text && is_invisible(text))
        text = g_utf8_next_char(text);
    const char *end = text + strlen(text);
    while (end > text && is_invisible(g_utf8_prev_char(end)))
        end = g_utf8_prev_char(end);
    return g_strndup(text, (size_t)(end - text));
}

char *heading_key(const char *text)
{
    g_autofree char *trimmed = heading_trim(text);
    g_autofree char *folded = g_utf8_casefold(trimmed, -1);
    g_autofree char *composed = g_utf8_normalize(folded, -1, G_NORMALIZE_NFC);
    GString *key = g_string_new(NULL);
    for (const char *at = composed; *at; at = g_utf8_next_char(at)) {
        if (!is_invisible(at) && *at != '-' && *at != '_')
            g_string_append_unichar(key, g_utf8_get_char(at));
        else if (!key->len || key->str[key->len - 1] != '_')
            g_string_append_c(key, '_');
    }
    return g_string_free(key, FALSE);
}
