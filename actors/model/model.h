/* model.h - one attempt at one model call, on any provider. Retries and budgets are the caller's.
 */
#ifndef ACTORS_MODEL_MODEL_H
#define ACTORS_MODEL_MODEL_H
#include "common/base/wait_hook.h"
#include "common/protocol/types.h"

struct http;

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
};

enum attempt_outcome {
    ATTEMPT_REPLIED,
    ATTEMPT_RETRYABLE, /* the same request may well succeed later */
    ATTEMPT_OVERFLOW,  /* the prompt does not fit the model's context */
    ATTEMPT_FAILED,
    ATTEMPT_ABANDONED, /* the wait hook or the deadline ended it */
};

struct attempt {
    enum attempt_outcome outcome;
    const struct reply *reply; /* only when ATTEMPT_REPLIED */
    const struct usage *usage; /* only when the provider gave its final count */
    bool may_be_billed;        /* false if nothing was sent, or the provider refused the request */
    int64_t retry_after_ms;    /* what the provider asked for, or 0 */
    const char *error;         /* unless ATTEMPT_REPLIED: the cause and the remedy. Not redacted */
};

struct call_hooks {
    const struct wait_hook *wait_hook;
    int64_t deadline_ms;                              /* monotonic */
    void (*on_text)(void *context, const char *text); /* the reply's text as it arrives, or NULL */
    void *context;
    /* What the model writes on the way to its answer, as it arrives; or NULL. */
    void (*on_reasoning)(void *context, const char *text);
};

/* The request's body, in the arena. No I/O. */
const char *model_encode(const struct model *model, const struct prompt *prompt,
                         struct arena *arena);

/* A digest of all in the prompt but its entries, for the `binding` of the reply's state. No I/O. */
const char *model_state_binding(const struct prompt *prompt, struct arena *arena);

/* Sends a body from model_encode, with the key from this process's environment. What the attempt
 * points to is in the arena. */
struct attempt model_attempt(struct http *http, const struct model *model, const char *body,
                             const struct call_hooks *hooks, struct arena *arena);

/* How long to wait before retry number `retry`, from 1. `random` is from 0 to 1. */
int64_t model_backoff_ms(int retry, int64_t retry_after_ms, double random);
#endif
