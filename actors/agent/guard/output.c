#include "actors/agent/guard/output.h"

#include <glib.h>
#include <string.h>

/* Less than this is a count or a word, which different questions often share. */
#define SUBSTANCE_BYTES_MIN 16
#define ACKNOWLEDGEMENT_BYTES_MAX 300

/* Not within a path or a name, such as src/error.c. */
#define WORDS(choices) "(?<![\\w/.-])(?:" choices ")(?![\\w/-]|\\.\\w)"

#define SILENCE                                                                                    \
    "no output|(?:nothing|no \\w+) (?:match(?:ed|es)|found)|no (?:matches|results|files)|"         \
    "(?:the command )?(?:failed with |exited with )?(?:exit(?:ed)?(?: status| code)?|status|code)" \
    "[:= ]+\\d+"
#define TROUBLE                                                                                    \
    WORDS("\\w{0,30}error|fail(?:ed|ure|s)?|denied|refused|invalid|unknown|not|cannot|no such")
#define ACKNOWLEDGEMENT                                                                            \
    WORDS("ok|done|success(?:ful(?:ly)?)?|passed|edited|wrote|written|replaced|created|saved|"     \
          "updated|changed|applied|added|deleted|removed|sent")

#define STILL_GOING "running|elapsed|remaining|eta|waiting|pending|still|ready|retry(?:ing)?"
#define TIMING                                                                                     \
    "(?:\\b(?:in|took|real|user|sys|time|duration)\\b[ \\t:=(a-z)]{1,12}?|\\()\\K"                 \
    "(?:(?:\\d++m ?)?\\d++\\.\\d++ ?(?:[mn]?s|secs?|seconds)|\\d++ ?ms)\\b"

static char *without(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex =
        g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    char *rest = g_regex_replace_literal(regex, text, -1, 0, "", 0, NULL);
    return rest ? rest : g_strdup(text);
}

static bool says(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

bool output_is_substantial(const char *output)
{
    if (strlen(output) > ACKNOWLEDGEMENT_BYTES_MAX)
        return true;
    /* A search that finds nothing often goes on to say where it looked. */
    g_autofree char *rest =
        without("^\\W*(?:no matches\\b.*|" SILENCE ")(?:\\W*(?:" SILENCE "))?\\W*$|"
                "\\b0 (?:failed|failures?|errors?)\\b",
                output);
    if (says(TROUBLE, rest))
        return true;
    return strlen(g_strstrip(rest)) >= SUBSTANCE_BYTES_MIN && !says(ACKNOWLEDGEMENT, rest);
}

char *output_without_timings(const char *output)
{
    return without("^.*?\\b(?:" STILL_GOING ")\\b.*+(*SKIP)(*FAIL)|" TIMING, output);
}
