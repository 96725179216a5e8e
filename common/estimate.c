#include "common/estimate.h"

#include <string.h>

/* Chat templates, and the preambles that some providers add unasked. */
#define REQUEST_FRAMING_TOKENS 256
#define ENTRY_FRAMING_TOKENS 32

static int64_t bytes(const char *text)
{
    return text ? (int64_t)strlen(text) : 0;
}

static int64_t entry_tokens(const struct entry *entry)
{
    int64_t tokens = ENTRY_FRAMING_TOKENS + bytes(entry->agent) + bytes(entry->text);
    if (entry->reply)
        tokens += bytes(entry->reply->text);
    /* Reasoning that is sent back counts as it did when it was written. */
    if (entry->reply && entry->reply->state)
        tokens += entry->usage ? entry->usage->output_tokens : bytes(entry->reply->state->data);
    return tokens;
}

int64_t estimate_input_tokens(const struct agent *agent, struct entry_list entries)
{
    int64_t tokens = REQUEST_FRAMING_TOKENS + bytes(agent->instructions);
    EACH (entry, entries) {
        if (entry->usage)
            tokens = entry->usage->input_tokens;
        tokens += entry_tokens(entry);
    }
    return tokens;
}
