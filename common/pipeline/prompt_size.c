#include "common/pipeline/prompt_size.h"

#include <string.h>

/* Allowances, in tokens, for what providers add around a request: chat templates and preambles,
 * with more when there are tools or a schema. */
#define REQUEST_FRAMING 256
#define TOOLS_FRAMING 768
/* Compaction starts this part of the limit early, since a prompt's size is only estimated. */
#define MARGIN_DIVISOR 10

static int64_t bytes(const char *text)
{
    return text ? (int64_t)strlen(text) : 0;
}

int64_t prompt_tool_bytes(const char *name, const char *description, const char *parameters)
{
    return PROMPT_ITEM_FRAMING + bytes(name) + bytes(description) + bytes(parameters);
}

int64_t prompt_preamble_bytes(const char *instructions, const char *reply_schema,
                              int64_t tools_bytes)
{
    /* A schema can be sent twice: as a field of the request, and in the instructions. */
    return REQUEST_FRAMING + bytes(instructions) + 2 * bytes(reply_schema) + tools_bytes +
           (tools_bytes || reply_schema ? TOOLS_FRAMING : 0);
}

int64_t prompt_entry_bytes(const struct entry *entry)
{
    int64_t total =
        PROMPT_ITEM_FRAMING + bytes(entry->agent) + bytes(entry->text) + bytes(entry->call_id);
    EACH (attachment, entry->attachments)
        total += 2 * (PROMPT_ITEM_FRAMING + bytes(attachment->name));
    if (!entry->reply)
        return total;
    EACH (call, entry->reply->calls)
        total += PROMPT_ITEM_FRAMING + bytes(call->id) + bytes(call->name) + bytes(call->arguments);
    return total + bytes(entry->reply->text);
}

struct prompt_size prompt_size_of(int64_t preamble_bytes, struct entry_list entries,
                                  int64_t fallback)
{
    struct prompt_size size = {.bytes = preamble_bytes};
    EACH (entry, entries) {
        /* Another model's count is no bound on this one's. */
        const struct usage *usage =
            fallback == PROMPT_ANY_MODEL || entry->fallback == fallback ? entry->usage : NULL;
        if (usage)
            size = (struct prompt_size){usage->input_tokens};
        size.bytes += prompt_entry_bytes(entry);
        size.attachments += (int64_t)entry->attachments.count;
        /* Reasoning that is sent back counts as it did when it was written. */
        if (entry->reply && entry->reply->state && usage)
            size.counted_tokens += usage->output_tokens;
        else if (entry->reply && entry->reply->state)
            size.bytes += bytes(entry->reply->state->data);
    }
    return size;
}

/* Many servers want the output cap to fit in the window too. */
int64_t prompt_limit_tokens(const struct agent *agent, const struct model *model)
{
    if (agent->context == CONTEXT_MODE_TRIM)
        return agent->context_tokens;
    int64_t window = model->context_window;
    int64_t most =
        agent->context_tokens ? agent->context_tokens : window - MIN(model->max_tokens, window / 2);
    return most - most / MARGIN_DIVISOR;
}
