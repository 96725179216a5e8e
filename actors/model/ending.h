/* ending.h - what the word that a provider gives for why a model stopped means, in any API. */
#ifndef ACTORS_MODEL_ENDING_H
#define ACTORS_MODEL_ENDING_H
#include <stdbool.h>

/* A stream can give several reasons. The one that is latest in this list stands. */
enum ending {
    ENDING_NONE, /* no reason has been given */
    ENDING_COMPLETE,
    ENDING_CALLS,      /* complete, and it waits for the results of its tool calls */
    ENDING_UNKNOWN,    /* nothing says that the reply is whole, or that a retry would help */
    ENDING_OUTPUT_CAP, /* cut at max_tokens */
    ENDING_FAULT,      /* the server failed part of the way through */
    ENDING_CONTEXT,    /* cut because the context window is full */
    ENDING_BLOCKED,    /* the model refused, or the provider's policy stopped it */
};

enum ending ending_of_reason(const char *reason);

/* Whether a stop reason, or an error's code or type, names a block by the provider's policy. */
bool names_policy_block(const char *word);
#endif
