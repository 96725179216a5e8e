/* prompt.h - what a model is asked, in no provider's format. */
#ifndef ACTORS_MODEL_PROMPT_H
#define ACTORS_MODEL_PROMPT_H
#include "common/protocol/types.h"

struct tool_offer {
    const char *name;
    const char *description; /* or NULL */
    const char *parameters;  /* a JSON Schema, as text */
};
struct tool_offer_list LIST_OF(struct tool_offer);

/* What a model is asked. */
struct prompt {
    const char *instructions; /* or NULL */
    /* Starts and ends with an entry that is not the assistant's. A user entry with an `agent` is
     * sent under that author's name. */
    struct entry_list entries;
    struct tool_offer_list tools;
    const char *reply_schema; /* a JSON Schema that the reply's text must follow, or NULL */
    int64_t held_tokens;      /* the input that a budget holds money for; 0 if there is no budget */
    GHashTable
        *blobs; /* the base64 of each attachment, by its hash; may be NULL if there is none */
};

/* A digest of everything in the prompt except its entries, for provider_state.binding. */
const char *prompt_digest(const struct prompt *prompt, struct arena *arena);
#endif
