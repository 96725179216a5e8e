#include "actors/model/overflow.h"

#include <glib.h>
#include <string.h>

/* Servers share no code for an overflow, and each words it in its own way. These are the shapes
 * that the sentences take. */
static const char context_pattern[] =
    "\\b(prompt|input|messages?|conversation|context) (is |are |was )?too (long|large)"
    "|max(imum)? (context|prompt|model|input|sequence) (length|size|window)"
    "|(exceed|longer than|greater than|larger than|too (long|large) for|overflow)[^.]{0,60}"
    "(context[ _](length|window|size|limit)|available context|max_(model|seq)_len|model token "
    "limit)"
    "|context[ _](length|window|size|limit)[^.]{0,30}(exceed|overflow|is full)"
    "|(input|prompt) (length|tokens?)[^.]{0,40}(exceed|must be|should be)"
    "|exceeds? (the )?(context\\b|maximum number of tokens)"
    "|reduce the length of the (messages|prompt|input)"
    "|too many (input|prompt) tokens"
    "|`inputs` (tokens|must have less than)";

static const char rate_pattern[] = "tokens per (min|hour|day)|\\b[IO]?TP[MD]\\b";

static gint64 number_after(const char *message, const char *label)
{
    const char *at = strstr(message, label);
    return at ? g_ascii_strtoll(at + strlen(label), NULL, 10) : 0;
}

enum excess excess_in_message(const char *message)
{
    if (g_regex_match_simple(rate_pattern, message, G_REGEX_CASELESS, 0)) {
        /* Groq and OpenAI both write "Limit 6000, Requested 9000". */
        gint64 limit = number_after(message, "Limit ");
        return limit && number_after(message, "Requested ") > limit ? EXCESS_WHOLE_QUOTA
                                                                    : EXCESS_RATE;
    }
    return g_regex_match_simple(context_pattern, message, G_REGEX_CASELESS, 0) ? EXCESS_CONTEXT
                                                                               : EXCESS_NONE;
}
