/* prompt_size.h - the size of a prompt in tokens, with no tokenizer. Where an entry holds a
 * provider's own count, only what came after it is estimated. The broker and an actor must agree on
 * it, since the broker reserves some calls before the actor has built them. */
#ifndef COMMON_PIPELINE_PROMPT_SIZE_H
#define COMMON_PIPELINE_PROMPT_SIZE_H
#include "common/protocol/types.h"

/* An allowance, in tokens, for what a provider adds around each message, call or tool. */
#define PROMPT_ITEM_FRAMING 32
/* In place of a fallback's number: any model's count will do. */
#define PROMPT_ANY_MODEL INT64_MAX

/* A token is at least one byte, so the first two add up to a bound on the tokens of its text. */
struct prompt_size {
    int64_t counted_tokens;
    int64_t bytes;
    int64_t attachments;
};

int64_t prompt_tool_bytes(const char *name, const char *description, const char *parameters);
/* Of all that comes before the entries. `tools_bytes` is the sum of prompt_tool_bytes. */
int64_t prompt_preamble_bytes(const char *instructions, const char *reply_schema,
                              int64_t tools_bytes);
int64_t prompt_entry_bytes(const struct entry *entry);
/* `fallback` says for which of the agent's models, as in struct entry. */
struct prompt_size prompt_size_of(int64_t preamble_bytes, struct entry_list entries,
                                  int64_t fallback);

/* The size in tokens at which the agent makes room in its context, or 0 if none is known. */
int64_t prompt_limit_tokens(const struct agent *agent, const struct model *model);
#endif
