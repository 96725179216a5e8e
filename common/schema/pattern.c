/* pattern.c - rewrites what ECMAScript and PCRE read differently, and sets PCRE's limits.
 *
 * PCRE counts the choices that it tries, not the characters that it reads between them. So a
 * pattern gets fewer tries the further it can read in one: its stride. */
#include "common/schema/pattern.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/limits.h"

#define SOURCE_BYTES_MAX (4 * KIB)
#define READS_MAX ((size_t)1000000000)
#define TRIES_MAX ((size_t)20000000)
#define MEMORY_BYTES_MAX (64 * MIB)
/* PCRE keeps one frame for each choice that is still open. */
#define FRAME_BYTES(groups) (128 + 16 * (size_t)(groups))
/* A lookaround or a backreference can read all of the text in one try. */
#define REREAD_TEXT_BYTES_MAX (16 * KIB)

#define WORD "0-9A-Z_a-z"
#define IS_WORD "[" WORD "]"

struct pattern {
    GRegex *regex;
    bool rereads;
};

struct translation {
    GString *out;
    bool is_in_class;
    bool rereads;
    size_t stride;
};

/* NULL leaves the text as it is. */
static const struct rewrite {
    const char *from, *outside_class, *inside_class;
} rewrites[] = {
    {"\\d", "[0-9]", "0-9"},
    {"\\D", "[^0-9]", "\\x{0}-/:-\\x{10ffff}"},
    {"\\w", IS_WORD, WORD},
    {"\\W", "[^" WORD "]", "\\x{0}-/:-@\\[-\\^`{-\\x{10ffff}"},
    {"\\b", "(?:(?<=" IS_WORD ")(?!" IS_WORD ")|(?<!" IS_WORD ")(?=" IS_WORD "))"},
    {"\\B", "(?:(?<=" IS_WORD ")(?=" IS_WORD ")|(?<!" IS_WORD ")(?!" IS_WORD "))"},
    {"\\v", "\\x{b}", "\\x{b}"},
    {".", "[^\\n\\r\\x{2028}\\x{2029}]"},
    {"[^]", "[\\s\\S]"},
    {"[]", "[^\\s\\S]"},
    {"[", NULL, "\\["},
};

/* PCRE knows the general categories only by their short names. */
static const char *const categories[][2] = {
    {"Letter", "L"},    {"Lowercase_Letter", "Ll"}, {"Uppercase_Letter", "Lu"}, {"Mark", "M"},
    {"Number", "N"},    {"Decimal_Number", "Nd"},   {"Punctuation", "P"},       {"Symbol", "S"},
    {"Separator", "Z"}, {"Control", "Cc"},
};

/* Each take_ function gives the number of bytes that it translated, or 0. */
static size_t take_rewrite(struct translation *to, const char *at)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rewrites); i++) {
        const char *text = to->is_in_class ? rewrites[i].inside_class : rewrites[i].outside_class;
        if (text && g_str_has_prefix(at, rewrites[i].from)) {
            g_string_append(to->out, text);
            return strlen(rewrites[i].from);
        }
    }
    return 0;
}

/* The value of \uXXXX, or -1. */
static long code_unit(const char *at)
{
    if (!g_str_has_prefix(at, "\\u") || strspn(at + 2, "0123456789abcdefABCDEF") < 4)
        return -1;
    g_autofree char *digits = g_strndup(at + 2, 4);
    return strtol(digits, NULL, 16);
}

static size_t take_code_point(struct translation *to, const char *at)
{
    if (g_str_has_prefix(at, "\\u{")) {
        g_string_append(to->out, "\\x{");
        return strlen("\\u{");
    }
    size_t length = strlen("\\uXXXX");
    long code = code_unit(at);
    if (code < 0)
        return 0;
    long low = code_unit(at + length);
    if (code >= 0xD800 && code < 0xDC00 && low >= 0xDC00 && low < 0xE000) {
        code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
        length *= 2;
    }
    g_string_append_printf(to->out, "\\x{%lx}", code);
    return length;
}

static size_t take_property(struct translation *to, const char *at)
{
    if (g_ascii_strncasecmp(at, "\\p{", 3) != 0 || !strchr(at, '}'))
        return 0;
    g_autofree char *written = g_strndup(at + 3, strcspn(at + 3, "}"));
    const char *name = written;
    for (size_t i = 0; i < G_N_ELEMENTS(categories); i++)
        if (strcmp(written, categories[i][0]) == 0)
            name = categories[i][1];
    g_string_append_printf(to->out, "%.3s%s}", at, name);
    return strlen("\\p{}") + strlen(written);
}

static bool starts_rereading(const char *at)
{
    if (at[0] == '\\')
        return at[1] && strchr("123456789gkX", at[1]);
    if (at[0] == '(' && at[1] == '?')
        return at[2] != ':' && !(at[2] == '<' && g_ascii_isalpha(at[3]));
    return (at[0] == '(' && at[1] == '*') || (strchr("*+?}", at[0]) && at[1] == '+');
}

static size_t take_literally(struct translation *to, const char *at)
{
    if (!to->is_in_class) {
        to->rereads |= starts_rereading(at);
        if (*at == '{' && g_ascii_isdigit(at[1]))
            to->stride += MIN(strtoul(at + 1, NULL, 10), G_MAXUINT16);
    }
    if (*at == '[' || *at == ']')
        to->is_in_class = *at == '[';
    size_t length = at[0] == '\\' && at[1] ? 2 : 1;
    g_string_append_len(to->out, at, (gssize)length);
    return length;
}

static void translate(struct translation *to, const char *at)
{
    static size_t (*const takers[])(struct translation *, const char *) = {
        take_rewrite, take_code_point, take_property, take_literally};
    while (*at) {
        size_t length = 0;
        for (size_t i = 0; !length; i++)
            length = takers[i](to, at);
        at += length;
    }
}

static GRegex *compile(const char *text, struct error *err)
{
    g_autoptr(GError) problem = NULL;
    GRegex *regex = g_regex_new(text, G_REGEX_DOLLAR_ENDONLY | G_REGEX_ANCHORED, 0, &problem);
    if (regex)
        return regex;
    /* The rest of the message quotes our translation, which the author has never seen. */
    const char *cause = g_strrstr(problem->message, ": ");
    error_set(err, "not a regular expression (%s); correct it",
              cause ? cause + strlen(": ") : problem->message);
    return NULL;
}

struct pattern *pattern_create(const char *source, struct error *err)
{
    if (strlen(source) > SOURCE_BYTES_MAX) {
        error_set(err, "the pattern is longer than %zu bytes; shorten it", SOURCE_BYTES_MAX);
        return NULL;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    struct translation translation = {.out = text, .stride = strlen(source) + 1};
    translate(&translation, source);
    /* First alone, since "a)(b" would pass once it is wrapped. */
    g_autoptr(GRegex) alone = compile(text->str, err);
    if (!alone)
        return NULL;
    size_t stride = translation.stride + (translation.rereads ? REREAD_TEXT_BYTES_MAX : 0);
    /* The search for a start is part of the pattern, or each start would get a fresh limit. */
    g_autofree char *bounded =
        g_strdup_printf("(*LIMIT_MATCH=%zu)(*LIMIT_RECURSION=%zu)(*NO_AUTO_POSSESS)%s(?:%s)",
                        MIN(READS_MAX / stride, TRIES_MAX),
                        MEMORY_BYTES_MAX / FRAME_BYTES(g_regex_get_capture_count(alone)),
                        *source == '^' && !strchr(source, '|') ? "" : "(?s:.*?)", text->str);
    struct pattern pattern = {compile(bounded, err), translation.rereads};
    return pattern.regex ? g_memdup2(&pattern, sizeof pattern) : NULL;
}

void pattern_destroy(struct pattern *pattern)
{
    if (!pattern)
        return;
    g_regex_unref(pattern->regex);
    g_free(pattern);
}

enum pattern_verdict pattern_search(const struct pattern *pattern, const char *text, size_t size)
{
    if (pattern->rereads && size > REREAD_TEXT_BYTES_MAX)
        return PATTERN_TOO_COSTLY;
    g_autoptr(GError) problem = NULL;
    if (g_regex_match_full(pattern->regex, text, (gssize)size, 0, 0, NULL, &problem))
        return PATTERN_FOUND;
    return problem ? PATTERN_TOO_COSTLY : PATTERN_ABSENT;
}
