#include "actors/tools/sandbox/redact.h"

#include <string.h>

#include "common/base/regex.h"

/* Longer settings are removed unread, which bounds the time that a pattern can take. */
#define SETTING_BYTES_MAX 8192

#define URL_NAME_CHARACTER "[^\\s\"'<>\\\\/:]"
/* Not empty, a switch, or a reference to a variable. */
#define LITERAL "(?![\"']?(?:\\$[{(A-Z_]|%\\w+%|(?:true|false|null)\\b))[\"']?[^\\s\"']"
#define SECRET_WORD                                                                                \
    "(?:token|secret|pass(?:word|wd|phrase)?|pwd|auth(?:ident|orization)?|cookie|extraheader|"     \
    "credentials?|(?:api|access|secret|private|signing[._-]|license|[._-])key(?:_id)?)"

enum pattern { IN_URL, IN_XML, SECRET_SETTING, SECTION, PATTERN_COUNT };

/* clang-format off */
static const char *const patterns[PATTERN_COUNT] = {
    [IN_URL] =
        /* An SSH user's name is no secret. Over HTTP a token often stands in its place. */
        "ssh://" URL_NAME_CHARACTER "*+\\K:[^\\s\"'/]{1,2000}(?=@)"
        "|(?<!ssh)://\\K(?!(?:" URL_NAME_CHARACTER "*+:)?\\$\\{\\w+\\}@)"
            "(?:[^\\s\"'<>/]{1,2000}@|" URL_NAME_CHARACTER "*+:(?!\\d*/)" "[^\\s\"'<>\\\\@:]{1,2000}+@)"
        "|[?&][\\w-]{0,40}(?:token|key|secret|password|sig|signature)=\\K(?!\\$)[^\\s\"'<>&\\\\]++",
    [IN_XML] =
        "<[\\w.-]{0,60}" SECRET_WORD ">\\s*+\\K(?!\\$\\{)(?:<!\\[CDATA\\[[^<\\]]*+\\]\\]>|[^<]++)"
        "|key=\"[^\"]{0,60}(?:password|apikey)\"\\s++value=\"\\K(?!%)[^\"]++",
    [SECRET_SETTING] =
        SECRET_WORD "[\"']?\\s*+[=:]\\s*+" LITERAL
        "|(?:--(?:token|password|secret|api-key)|sshpass\\s++-p|\\bbearer|^(?=.*curl\\s).*\\s-u)\\s++" LITERAL
        "|\\b(?:gh[pousr]_|github_pat_|glpat-|npm_|xox[abp]-|sk-)[\\w-]{20}"
        /* Yarn 1 has no equals sign, and Bundler names a login after its host. */
        "|:_(?:authtoken|auth|password)\"?\\s++" LITERAL "|^BUNDLE_(?!(?:BUILD|MIRROR|LOCAL|GEM)__)\\w+__\\w++:\\s*+(?=\\S*:|\\S{20})"
        "|proxy\\s*+=\\s*+\"?[^\\s/@]*+@"
        /* A credential helper that is written out in the shell may print anything. */
        "|\\bhelper\\s*+=\\s*+\"?!",
    [SECTION] = "^\\s*+\\[(?:[^\\]\"]|\"(?:[^\"\\\\]|\\\\.)*+\")*+\\]",
};
/* clang-format on */

static const GRegex *compiled(enum pattern which)
{
    static GRegex *regexes[PATTERN_COUNT];
    return regex_once(&regexes[which], patterns[which], G_REGEX_RAW | G_REGEX_CASELESS);
}

/* If the pattern is too slow for this text, all of the text goes. */
static void remove_matches(GString *text, enum pattern which)
{
    g_autoptr(GString) kept = g_string_new(NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GError) failure = NULL;
    int done = 0;
    g_regex_match_full(compiled(which), text->str, (gssize)text->len, 0, 0, &match, &failure);
    while (!failure && g_match_info_matches(match)) {
        int start = 0, end = 0;
        g_match_info_fetch_pos(match, 0, &start, &end);
        g_string_append_len(kept, text->str + done, start - done);
        done = end;
        g_match_info_next(match, &failure);
    }
    g_string_append_len(kept, text->str + done, (gssize)text->len - done);
    g_string_append_len(g_string_truncate(text, 0), kept->str, failure ? 0 : (gssize)kept->len);
}

/* Takes `redacted`. Redaction only removes, so a text of the same size is the same text. */
static GString *if_changed(GString *redacted, struct bytes text)
{
    if (redacted->len != text.size)
        return redacted;
    g_string_free(redacted, TRUE);
    return NULL;
}

GString *redact_urls(struct bytes text)
{
    if (!text.size || !memmem(text.data, text.size, "://", 3))
        return NULL;
    GString *redacted = g_string_new_len(text.data, (gssize)text.size);
    remove_matches(redacted, IN_URL);
    return if_changed(redacted, text);
}

/* A setting is one line, with the lines that a backslash joins to it. */
static size_t setting_size(const char *start, const char *end)
{
    const char *at = start;
    for (; at < end && *at != '\n'; at++)
        if (*at == '\\' && at + 1 < end)
            at += at[1] == '\r' && at + 2 < end ? 2 : 1;
    return (size_t)(at - start);
}

/* git allows a setting on the line of its section's header, and the header must stay. */
static int header_size(const char *setting, size_t size)
{
    g_autoptr(GMatchInfo) match = NULL;
    int end = 0;
    if (g_regex_match_full(compiled(SECTION), setting, (gssize)size, 0, 0, &match, NULL))
        g_match_info_fetch_pos(match, 0, NULL, &end);
    return end;
}

static bool holds_secret(const char *setting, size_t size)
{
    if (size > SETTING_BYTES_MAX)
        return true;
    g_autoptr(GString) joined = g_string_new_len(setting, (gssize)size);
    g_string_replace(joined, "\\\r\n", "", 0);
    g_string_replace(joined, "\\\n", "", 0);
    g_autoptr(GString) without = redact_urls((struct bytes){joined->str, joined->len});
    g_autoptr(GError) failure = NULL;
    return without ||
           g_regex_match_full(compiled(SECRET_SETTING), joined->str, (gssize)joined->len, 0, 0,
                              NULL, &failure) ||
           failure;
}

GString *redact_settings(struct bytes text)
{
    g_autoptr(GString) rest = g_string_new_len(text.data, (gssize)text.size);
    remove_matches(rest, IN_URL);
    remove_matches(rest, IN_XML);
    GString *redacted = g_string_sized_new(rest->len);
    for (const char *at = rest->str, *end = at + rest->len; at < end;) {
        size_t size = setting_size(at, end);
        size_t header = (size_t)header_size(at, size);
        g_string_append_len(redacted, at,
                            (gssize)(holds_secret(at + header, size - header) ? header : size));
        at += size;
        if (at < end)
            g_string_append_c(redacted, *at++);
    }
    return if_changed(redacted, text);
}
