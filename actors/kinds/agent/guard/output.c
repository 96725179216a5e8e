#include "actors/kinds/agent/guard/output.h"

#include <glib.h>
#include <string.h>

#include "common/base/regex.h"

/* Shorter output is a count or a word, which unrelated calls often share. */
#define SUBSTANCE_BYTES_MIN 16
#define ACKNOWLEDGEMENT_BYTES_MAX 300

/* Not within a path or a name, such as src/error.c. */
#define WORDS(choices) "(?<![\\w/.-])(?:" choices ")(?![\\w/-]|\\.\\w)"

#define SILENCE                                                                                    \
    "the (?:file|folder) is empty|no output|(?:nothing|no \\w+) (?:match(?:ed|es)|found)|no "      \
    "(?:matches|results|files)|"                                                                   \
    "(?:the (?:command|tool) )?(?:failed with |exited with )?(?:exit(?:ed)?(?: status| "           \
    "code)?|status|code)"                                                                          \
    "[:= ]+\\d+"
/* The standard messages of the built-in tools. The path or advice that follows them does not make
 * them substantial. */
#define ROUTINE "^(?:\\[No matches\\.\\]|Wrote \\d+ bytes? to |Replaced \\d+ occurrences? in )"
/* Every recursive search in the sandbox says this of each hidden file. */
#define HIDDEN_FILE "(?:grep|rg): (?:.*/)?\\.env\\b.*: Permission denied.*"
#define TROUBLE                                                                                    \
    WORDS("\\w{0,30}error|fail(?:ed|ure|s)?|denied|refused|invalid|unknown|not|cannot|no such")
#define ACKNOWLEDGEMENT                                                                            \
    WORDS("ok|done|success(?:ful(?:ly)?)?|passed|edited|wrote|written|replaced|created|saved|"     \
          "updated|changed|applied|added|deleted|removed|sent")

#define STILL_GOING "running|elapsed|remaining|eta|waiting|pending|still|ready|retry(?:ing)?"
/* Node's test runner puts the unit in the name. */
#define NAMED_TIMING "\\bduration_ms:? \\K[\\d.]++"
#define TIMING                                                                                     \
    "(?:\\b(?:in|took|real|user|sys|time|duration)\\b[ \\t:=(a-z)]{1,12}?|\\()\\K"                 \
    "(?:(?:\\d++m ?)?\\d++\\.\\d++ ?(?:[mn]?s|secs?|seconds)|\\d++ ?ms)\\b"

/* The file that holds a long output is named for its content, timings included. */
#define SAVED_OUTPUT "/output-\\K[0-9a-f]++(?=\\.txt)"

enum pattern {
    IS_ROUTINE,
    IS_SILENCE,
    HAS_TROUBLE,
    HAS_ACKNOWLEDGEMENT,
    MAY_HAVE_TIMINGS,
    NOISE,
    NO_FINDINGS,
    TIMINGS,
    PATTERN_COUNT
};

/* clang-format off */
static const char *const patterns[PATTERN_COUNT] = {
    [IS_ROUTINE] = ROUTINE,
    [IS_SILENCE] = "^(?:Failed: )?(?:\\W*+(?:" SILENCE "|none|nothing|not found))*+\\W*+$",
    [HAS_TROUBLE] = TROUBLE,
    [HAS_ACKNOWLEDGEMENT] = ACKNOWLEDGEMENT,
    /* Every match of TIMINGS has one of these, which are many times quicker to look for. */
    [MAY_HAVE_TIMINGS] = "\\d ?[mn]?s|_ms|/output-",
    /* The step loop opens a result with "Failed: " for any status but 0, even after silence. */
    [NOISE] = "(?m)\\AFailed: |" HIDDEN_FILE,
    /* A search that finds nothing often goes on to say where it looked. */
    [NO_FINDINGS] = "(?m)^\\W*(?:no matches\\b.*|" SILENCE ")(?:\\W*(?:" SILENCE "))?\\W*$|"
                    "\\b0 (?:failed|failures?|errors?)\\b",
    [TIMINGS] = "(?m)^.*?\\b(?:" STILL_GOING ")\\b.*+(*SKIP)(*FAIL)|"
                NAMED_TIMING "|" TIMING "|" SAVED_OUTPUT,
};
/* clang-format on */

static const GRegex *compiled(enum pattern which)
{
    static GRegex *regexes[PATTERN_COUNT];
    return regex_once(&regexes[which], patterns[which], G_REGEX_CASELESS | G_REGEX_RAW);
}

static char *without(enum pattern which, const char *text)
{
    char *rest = g_regex_replace_literal(compiled(which), text, -1, 0, "", 0, NULL);
    return rest ? rest : g_strdup(text);
}

static bool says(enum pattern which, const char *text)
{
    return g_regex_match(compiled(which), text, 0, NULL);
}

bool output_is_substantial(const char *output)
{
    if (says(IS_ROUTINE, output))
        return false;
    g_autofree char *said = without(NOISE, output);
    if (strlen(said) > ACKNOWLEDGEMENT_BYTES_MAX)
        return true;
    g_autofree char *rest = without(NO_FINDINGS, said);
    if (!*g_strstrip(rest))
        return false;
    if (g_str_has_prefix(output, "Failed: ") || says(HAS_TROUBLE, rest))
        return true;
    return strlen(rest) >= SUBSTANCE_BYTES_MIN && !says(HAS_ACKNOWLEDGEMENT, rest);
}

bool output_is_silence(const char *output)
{
    return g_str_has_prefix(output, "[No matches.]") ||
           (strlen(output) <= ACKNOWLEDGEMENT_BYTES_MAX && says(IS_SILENCE, output));
}

char *output_without_timings(const char *output)
{
    return says(MAY_HAVE_TIMINGS, output) ? without(TIMINGS, output) : g_strdup(output);
}
