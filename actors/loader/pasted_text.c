#include "actors/loader/pasted_text.h"

#include <glib.h>
#include <string.h>

#define LINE_BYTES_MAX 1000
#define ODD_SPACE "([\\x{A0}\\x{2000}-\\x{200D}\\x{202F}\\x{205F}\\x{2060}\\x{3000}\\x{FEFF}])"
/* Those of them that no script uses at the edge of a word. */
#define EDGE_SPACE "[\\x{A0}\\x{200B}\\x{202F}\\x{FEFF}]"
/* The start of a line, up to where a key or a value begins. */
#define SYNTAX "^[ -]*(?:\"?[\\w-]+\"?: *)?"

/* Within running text these characters are fine, so only those beside syntax are looked for. */
static const struct flaw {
    const char *pattern;
    const char *name; /* NULL for an odd space, which is named by its code */
} flaws[] = {
    {"^(```|~~~)", "this is the fence of a Markdown block; keep only the lines between the fences"},
    {SYNTAX ODD_SPACE},
    {"^ *[\\w-]+: +\\S+?" ODD_SPACE " *$"},
    {SYNTAX "[\\[{].*[,:\\[{] *" ODD_SPACE},
    {SYNTAX "[\\[{]? *([\\x{2018}\\x{201C}\\x{201E}])",
     "this line has curly quotes, which do not quote anything; retype them as straight ones"},
};

static char *line_at(const char *text, size_t number)
{
    for (; text && number > 1; number--)
        text = strchr(text, '\n') ? strchr(text, '\n') + 1 : NULL;
    return text && number
               ? g_utf8_make_valid(text, (gssize)MIN(strcspn(text, "\n"), LINE_BYTES_MAX))
               : NULL;
}

static char *flaw_in(const char *line)
{
    for (size_t i = 0; i < G_N_ELEMENTS(flaws); i++) {
        g_autoptr(GRegex) regex = g_regex_new(flaws[i].pattern, 0, 0, NULL);
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(regex, line, 0, &match))
            continue;
        g_autofree char *found = g_match_info_fetch(match, 1);
        gunichar c = g_utf8_get_char(found);
        if (flaws[i].name)
            return g_strdup(flaws[i].name);
        return g_strdup_printf(
            "this line has %s (U+%04X), which does not count as a space; retype "
            "its spaces",
            c == 0xA0 || c == 0x202F ? "a no-break space" : "an invisible character", c);
    }
    return NULL;
}

char *pasted_text_flaw(const char *text, size_t *line)
{
    const size_t near[] = {*line, *line - 1, *line + 1};
    for (size_t i = 0; i < G_N_ELEMENTS(near); i++) {
        g_autofree char *content = line_at(text, near[i]);
        bool may_have_flaw = content && (!g_str_is_ascii(content) || strpbrk(content, "`~"));
        char *flaw = may_have_flaw ? flaw_in(content) : NULL;
        if (flaw) {
            *line = near[i];
            return flaw;
        }
    }
    return NULL;
}

bool pasted_text_has_odd_edge(const char *word)
{
    return !g_str_is_ascii(word) && !strchr(word, ' ') && g_utf8_validate(word, -1, NULL) &&
           g_regex_match_simple("^" EDGE_SPACE "|" EDGE_SPACE "$", word, 0, 0);
}
