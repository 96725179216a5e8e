#include "actors/kinds/agent/truncation.h"

#include <string.h>

#include "actors/kinds/agent/estimate.h"
#include "actors/kinds/agent/trim.h"

/* Ollama cuts a message that is too long to half of the window, and these few tokens more. */
#define HALVED_EXTRA_TOKENS_MAX 4
#define NEARLY_FULL_SHARE 0.95
/* A longer run of letters is not one word, and no vocabulary has it whole. */
#define WORD_BYTES_MAX 32
#define ASCII_TOKEN_BYTES_MAX 8
#define OTHER_TOKEN_BYTES_MAX 16
/* The bound stays below the usual four bytes a token, to allow for tokens that span words. */
#define TOKEN_BYTES_MIN 5

static bool is_letter(char byte)
{
    return g_ascii_isalpha(byte) || (unsigned char)byte >= 0x80;
}

/* Tokenizers split text into words and numbers before they look anything up. */
static int64_t fewest_tokens(const char *text)
{
    int64_t tokens = 0;
    const char *at = text ? text : "";
    const char *start = at;
    while (*at) {
        const char *word = at;
        bool is_ascii = true;
        if (g_ascii_isdigit(*at))
            at += strspn(at, G_CSET_DIGITS);
        else
            for (; is_letter(*at); at++)
                is_ascii &= g_ascii_isalpha(*at);
        int64_t bytes = at - word;
        if (bytes > WORD_BYTES_MAX)
            tokens += bytes / (is_ascii ? ASCII_TOKEN_BYTES_MAX : OTHER_TOKEN_BYTES_MAX);
        else if (bytes)
            tokens++;
        else
            at++;
    }
    return MIN(tokens, (at - start) / TOKEN_BYTES_MIN);
}

bool prompt_was_truncated(const struct prompt *prompt, int64_t counted_tokens, int64_t window)
{
    /* Tools and the text of replies are not counted, since a chat template may leave them out. */
    bool was_counted_before = false;
    int64_t by_words = fewest_tokens(prompt->instructions);
    int64_t by_last_count = by_words;
    EACH (entry, prompt->entries) {
        int64_t tokens = fewest_tokens(entry->text);
        by_words += tokens;
        bool is_counted = entry->usage && entry->fallback != COUNT_BOUNDS_NO_MODEL;
        by_last_count = is_counted ? entry->usage->input_tokens : by_last_count + tokens;
        was_counted_before |= is_counted;
        for (size_t i = 0; entry->reply && i < entry->reply->calls.count; i++)
            by_last_count += fewest_tokens(entry->reply->calls.items[i].arguments);
    }
    if (counted_tokens < by_words || (window && counted_tokens >= window))
        return true;
    if (!window || estimate_tokens_likely(prompt) <= window)
        return false;
    /* The loss of a short task hardly shows in the count. When steps can be trimmed, and the
     * estimate rests on an earlier count, a wrong guess costs only an early trim. */
    if (was_counted_before && trim_cut_point(prompt->entries, 0) > 0)
        return true;
    bool was_halved =
        counted_tokens >= window / 2 && counted_tokens <= window / 2 + HALVED_EXTRA_TOKENS_MAX;
    bool may_have_lost_messages =
        prompt->entries.count > 1 && (double)counted_tokens >= NEARLY_FULL_SHARE * (double)window;
    return was_halved || may_have_lost_messages || counted_tokens < by_last_count;
}
