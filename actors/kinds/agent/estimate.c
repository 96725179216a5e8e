#include "actors/kinds/agent/estimate.h"

#include <string.h>

/* Allowances, in tokens, for what providers add around a request: chat templates and preambles,
 * with more when there are tools or a schema. */
#define REQUEST_FRAMING 256
#define TOOLS_FRAMING 768
#define ITEM_FRAMING 32
/* English has about four; code and other scripts have fewer. */
#define LIKELY_BYTES_PER_TOKEN 3
/* A screenshot, or one page. agent_media.h has the upper bounds. */
#define LIKELY_ATTACHMENT_TOKENS 1500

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

static struct size size_of(const struct prompt *prompt, size_t fallback)
{
    /* A schema can be sent twice: as a field of the request, and in the instructions. */
    struct size size = {.bytes = REQUEST_FRAMING + bytes(prompt->instructions) +
                                 2 * bytes(prompt->reply_schema)};
    if (prompt->tools.count || prompt->reply_schema)
        size.bytes += TOOLS_FRAMING;
    EACH (tool, prompt->tools)
        size.bytes +=
            ITEM_FRAMING + bytes(tool->name) + bytes(tool->description) + bytes(tool->parameters);
    EACH (entry, prompt->entries) {
        /* Another model's count says nothing of this one's. */
        const struct usage *usage = (size_t)entry->fallback == fallback ? entry->usage : NULL;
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
    struct size size = size_of(prompt, fallback);
    return size.counted_tokens + size.bytes;
}

int64_t estimate_tokens_likely(const struct prompt *prompt)
{
    struct size size = size_of(prompt, 0);
    return size.counted_tokens + size.bytes / LIKELY_BYTES_PER_TOKEN +
           size.attachments * LIKELY_ATTACHMENT_TOKENS;
}
