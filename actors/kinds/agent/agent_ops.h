/* agent_ops.h - what the step loop needs from an agent. The loop owns the transcript, the limits,
 * loop detection and the journal; the agent only decides and executes. */
#ifndef ACTORS_KINDS_AGENT_AGENT_OPS_H
#define ACTORS_KINDS_AGENT_AGENT_OPS_H
#include "common/protocol/message.h"

enum decide_status {
    DECIDE_OK,
    DECIDE_FAILED,
    DECIDE_HALTED, /* the broker wants the lease back */
};

struct decide_result {
    enum decide_status kind;
    const struct reply *reply; /* these three are set for DECIDE_OK */
    const struct usage *usage;
    struct decision decision;
    const char *error; /* these two are for DECIDE_FAILED */
    enum cause_kind cause;
};

/* What these return must last as long as the lease's arena. */
struct agent_ops {
    void *self;
    /* It may compact the lease's transcript, which frees the earlier steps. */
    struct decide_result (*decide)(void *self, int64_t step);
    struct action_result (*execute)(void *self, const struct action *action);
    /* Runs tools at the same time, and calls `on_results` whenever some have ended. Their numbers
     * count from 1 within `actions`. NULL for an agent whose actions are its own code. */
    void (*execute_together)(void *self, struct action_list actions,
                             void (*on_results)(void *context, struct numbered_result_list results),
                             void *context);
    /* For loop detection. The signature is equal for identical calls. The category is equal for
     * calls that differ only in ways that do not matter, and its function may be NULL. The loop
     * frees both strings. */
    char *(*action_signature)(void *self, const struct action *action);
    char *(*action_category)(void *self, const struct action *action);
};
#endif
