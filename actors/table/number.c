#include "actors/table/number.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "actors/table/heading.h"

#define DIGITS "0123456789"
#define GROUP_DIGITS 3

static bool take(const char **at, const char *prefix)
{
    bool found = g_str_has_prefix(*at, prefix);
    *at += found ? strlen(prefix) : 0;
    return found;
}

static size_t take_digits(const char **at, GString *out)
{
    size_t count = strspn(*at, DIGITS);
    g_string_append_len(out, *at, (gssize)count);
    *at += count;
    return count;
}

static bool take_whole_part(const char **at, char mark, GString *digits)
{
    const char *separators[] = {mark == '.' ? "," : ".", " ", "\u00A0", "\u202F", "'", "\u2019"};
    size_t first = take_digits(at, digits);
    for (size_t i = 0; i < G_N_ELEMENTS(separators); i++) {
        if (!g_str_has_prefix(*at, separators[i]))
            continue;
        while (take(at, separators[i]))
            if (take_digits(at, digits) != GROUP_DIGITS)
                return false;
        return first && first <= GROUP_DIGITS && *digits->str != '0';
    }
    return true;
}

char *number_with_mark(const char *text, char mark)
{
    g_autofree char *trimmed = heading_trim(text);
    const char *at = trimmed;
    bool is_negative = !take(&at, "+") && (take(&at, "-") || take(&at, "\u2212"));
    g_autoptr(GString) whole = g_string_new(NULL);
    g_autoptr(GString) rest = g_string_new(NULL);
    if (!take_whole_part(&at, mark, whole))
        return NULL;
    if (take(&at, (char[]){mark, '\0'}) && take_digits(&at, rest))
        g_string_prepend_c(rest, '.');
    if (!whole->len && !rest->len)
        return NULL;
    if (take(&at, "e") || take(&at, "E")) {
        g_string_append(rest, !take(&at, "+") && take(&at, "-") ? "e-" : "e");
        if (!take_digits(&at, rest))
            return NULL;
    }
    const char *digits = whole->str + strspn(whole->str, "0");
    return *at ? NULL
               : g_strconcat(is_negative ? "-" : "", *digits ? digits : "0", rest->str, NULL);
}
