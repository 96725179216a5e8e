#include "actors/model/think_tags.h"

#include <string.h>

#define BLANKS " \t\r\n"

static const struct {
    const char *opening, *closing;
} tags[] = {
    {"<think>", "</think>"},           {"<thinking>", "</thinking>"}, {"<thought>", "</thought>"},
    {"<seed:think>", "</seed:think>"}, {"[THINK]", "[/THINK]"},       {"◁think▷", "◁/think▷"},
};

/* Outside a block. False if more text must come before it is known what follows. */
static bool enter_block_or_answer(struct think_scanner *scanner, const GString *text, bool is_whole)
{
    scanner->blanks += strspn(text->str + scanner->done + scanner->blanks, BLANKS);
    const char *next = text->str + scanner->done + scanner->blanks;
    for (size_t i = 0; i < G_N_ELEMENTS(tags); i++) {
        if (g_str_has_prefix(next, tags[i].opening)) {
            *scanner =
                (struct think_scanner){.done = (size_t)(next - text->str) + strlen(tags[i].opening),
                                       .closing = tags[i].closing,
                                       .had_block = true};
            return true;
        }
        if (!is_whole && g_str_has_prefix(tags[i].opening, next))
            return false;
    }
    scanner->done += scanner->had_block ? scanner->blanks : 0;
    scanner->in_answer = true;
    return true;
}

/* How many of the last bytes could be the start of the tag. */
static size_t partial_tag_length(const char *text, size_t length, const char *tag)
{
    size_t partial = MIN(length, strlen(tag) - 1);
    while (partial && memcmp(text + length - partial, tag, partial) != 0)
        partial--;
    return partial;
}

struct text_span think_scanner_next(struct think_scanner *scanner, const GString *text,
                                    bool is_whole)
{
    while (!scanner->in_answer) {
        if (!scanner->closing) {
            if (!enter_block_or_answer(scanner, text, is_whole))
                return (struct text_span){0};
            continue;
        }
        const char *rest = text->str + scanner->done;
        if (g_str_has_prefix(rest, scanner->closing)) {
            scanner->done += strlen(scanner->closing);
            scanner->closing = NULL;
            continue;
        }
        const char *end = strstr(rest, scanner->closing);
        size_t length = end ? (size_t)(end - rest) : text->len - scanner->done;
        if (!end && !is_whole)
            length -= partial_tag_length(rest, length, scanner->closing);
        scanner->done += length;
        return (struct text_span){scanner->done - length, length, true};
    }
    struct text_span span = {scanner->done, text->len - scanner->done};
    scanner->done = text->len;
    return span;
}

/* Some chat templates write the opening tag themselves, so the reply has only the closing one. An
 * answer that is about the tag would name its opening too, or quote it as code. */
static const char *skip_unopened_block(const char *text)
{
    static const char closing[] = "\n</think>\n";
    const char *end = strstr(text, closing);
    if (!end || g_strstr_len(text, end - text, "<think>") || g_strstr_len(text, end - text, "```"))
        return text;
    end += strlen(closing);
    return end + strspn(end, BLANKS);
}

const char *think_tags_skip(const GString *text)
{
    struct think_scanner scanner = {0};
    struct text_span span;
    do
        span = think_scanner_next(&scanner, text, true);
    while (span.is_reasoning && span.length);
    if (!scanner.had_block)
        return skip_unopened_block(text->str);
    return text->str + span.start;
}
