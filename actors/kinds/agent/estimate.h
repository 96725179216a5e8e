/* estimate.h - the size of a whole prompt in tokens, by the rules of prompt_size.h. */
#ifndef ACTORS_KINDS_AGENT_ESTIMATE_H
#define ACTORS_KINDS_AGENT_ESTIMATE_H
#include "actors/model/model.h"

/* English has about four; code and other scripts have fewer. */
#define LIKELY_BYTES_PER_TOKEN 3

/* As an entry's `fallback`: its count was made with other tools, so it is a guess and no bound. */
#define COUNT_BOUNDS_NO_MODEL (-1)

/* An upper bound, for reserving money. It relies on a token being at least one byte. */
/* `fallback` says for which of the agent's models, as in struct entry. */
int64_t estimate_tokens_at_most(const struct prompt *prompt, size_t fallback);
/* A best guess, for deciding whether a prompt fits the context window. */
int64_t estimate_tokens_likely(const struct prompt *prompt);

/* In bytes, with reasoning, and with each attachment as the text that would take as many tokens. */
int64_t estimate_entry_size(const struct entry *entry);
int64_t estimate_prompt_size(const struct prompt *prompt);
#endif
