#include "actors/kinds/agent/estimate.h"

#include <string.h>

#include "common/pipeline/prompt_size.h"

/* A screenshot, or one page. agent_media.h has the upper bounds. */
#define LIKELY_ATTACHMENT_TOKENS 1500

static int64_t preamble_bytes(const struct prompt *prompt)
{
    int64_t tools_bytes = 0;
    EACH (tool, prompt->tools)
        tools_bytes += prompt_tool_bytes(tool->name, tool->description, tool->parameters);
    return prompt_preamble_bytes(prompt->instructions, prompt->reply_schema, tools_bytes);
}

int64_t estimate_entry_size(const struct entry *entry)
{
    const struct provider_state *state = entry->reply ? entry->reply->state : NULL;
    return prompt_entry_bytes(entry) + (state ? (int64_t)strlen(state->data) : 0) +
           (int64_t)entry->attachments.count * LIKELY_ATTACHMENT_TOKENS * LIKELY_BYTES_PER_TOKEN;
}

int64_t estimate_prompt_size(const struct prompt *prompt)
{
    int64_t total = preamble_bytes(prompt);
    EACH (entry, prompt->entries)
        total += estimate_entry_size(entry);
    return total;
}

int64_t estimate_tokens_at_most(const struct prompt *prompt, size_t fallback)
{
    struct prompt_size size =
        prompt_size_of(preamble_bytes(prompt), prompt->entries, (int64_t)fallback);
    return size.counted_tokens + size.bytes;
}

int64_t estimate_tokens_likely(const struct prompt *prompt)
{
    struct prompt_size size =
        prompt_size_of(preamble_bytes(prompt), prompt->entries, PROMPT_ANY_MODEL);
    return size.counted_tokens + size.bytes / LIKELY_BYTES_PER_TOKEN +
           size.attachments * LIKELY_ATTACHMENT_TOKENS;
}
