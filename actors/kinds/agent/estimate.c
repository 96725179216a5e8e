#include "actors/kinds/agent/estimate.h"

#include <string.h>

/* Allowances, in tokens, for what providers add around a request: chat templates and preambles,
 * with more when there are tools or a schema. */
#define REQUEST_FRAMING 256
#define TOOLS_FRAMING 768
#define ITEM_FRAMING 32
/* A screenshot, or one page. agent_media.h has the upper bounds. */
#define LIKELY_ATTACHMENT_TOKENS 1500
#define ANY_MODEL INT64_MAX

struct size {
    int64_t counted_tokens;
    int64_t bytes;
    int64_t attachments;
};

static int64_t bytes(const char *text)
{
    return text ? (int64_t)strlen(text) : 0;
}

int64_t estimate_entry_bytes(const struct entry *entry)
{
    int64_t total = ITEM_FRAMING + bytes(entry->agent) + bytes(entry->text) + bytes(entry->call_id);
    EACH (attachment, entry->attachments)
        total += 2 * (ITEM_FRAMING + bytes(attachment->name));
    if (!entry->reply)
        return total;
    EACH (call, entry->reply->calls)
        total += ITEM_FRAMING + bytes(call->id) + bytes(call->name) + bytes(call->arguments);
    return total + bytes(entry->reply->text);
}

static int64_t preamble_bytes(const struct prompt *prompt)
{
    /* A schema can be sent twice: as a field of the request, and in the instructions. */
    int64_t total = REQUEST_FRAMING + bytes(prompt->instructions) + 2 * bytes(prompt->reply_schema);
    if (prompt->tools.count || prompt->reply_schema)
        total += TOOLS_FRAMING;
    EACH (tool, prompt->tools)
        total +=
            ITEM_FRAMING + bytes(tool->name) + bytes(tool->description) + bytes(tool->parameters);
    return total;
}

int64_t estimate_entry_size(const struct entry *entry)
{
    const struct provider_state *state = entry->reply ? entry->reply->state : NULL;
    return estimate_entry_bytes(entry) + (state ? bytes(state->data) : 0) +
           (int64_t)entry->attachments.count * LIKELY_ATTACHMENT_TOKENS * LIKELY_BYTES_PER_TOKEN;
}

int64_t estimate_prompt_size(const struct prompt *prompt)
{
    int64_t total = preamble_bytes(prompt);
    EACH (entry, prompt->entries)
        total += estimate_entry_size(entry);
    return total;
}

static struct size size_of(const struct prompt *prompt, int64_t fallback)
{
    struct size size = {.bytes = preamble_bytes(prompt)};
    EACH (entry, prompt->entries) {
        /* Another model's count is no bound on this one's. */
        const struct usage *usage =
            fallback == ANY_MODEL || entry->fallback == fallback ? entry->usage : NULL;
        if (usage)
            size = (struct size){usage->input_tokens};
        size.bytes += estimate_entry_bytes(entry);
        size.attachments += (int64_t)entry->attachments.count;
        /* Reasoning that is sent back counts as it did when it was written. */
        if (entry->reply && entry->reply->state && usage)
            size.counted_tokens += usage->output_tokens;
        else if (entry->reply && entry->reply->state)
            size.bytes += bytes(entry->reply->state->data);
    }
    return size;
}

int64_t estimate_tokens_at_most(const struct prompt *prompt, size_t fallback)
{
    struct size size = size_of(prompt, (int64_t)fallback);
    return size.counted_tokens + size.bytes;
}

int64_t estimate_tokens_likely(const struct prompt *prompt)
{
    struct size size = size_of(prompt, ANY_MODEL);
    return size.counted_tokens + size.bytes / LIKELY_BYTES_PER_TOKEN +
           size.attachments * LIKELY_ATTACHMENT_TOKENS;
}
