/* attempt.h - what one attempt at a model call is given, and how it ended. */
#ifndef ACTORS_MODEL_ATTEMPT_H
#define ACTORS_MODEL_ATTEMPT_H
#include "common/base/wait_hook.h"
#include "common/protocol/types.h"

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
    enum provider_fault fault; /* set if another attempt, or another model, might do better */
    const char *error;         /* unless ATTEMPT_REPLIED: the cause and the remedy. Not redacted */
    bool key_refused;          /* as wrong or expired */
    enum cause_kind cause;     /* of the error, if other calls are likely to meet it too */
};

struct call_hooks {
    const struct wait_hook *wait_hook;
    int64_t deadline_ms;                              /* monotonic */
    void (*on_text)(void *context, const char *text); /* the reply's text as it arrives, or NULL */
    void *context;
    /* What the model writes on the way to its answer, as it arrives; or NULL. */
    void (*on_reasoning)(void *context, const char *text);
    const char *key; /* from the provider's api_key_command, or NULL */
};
#endif
