/* step.h - one call of the user's decide or execute: what it may ask, and what it has said. */
#ifndef ACTORS_SDK_C_STEP_H
#define ACTORS_SDK_C_STEP_H
#include "actors/kinds/agent/context.h"
#include "actors/runtime/lease.h"
#include "actors/sdk/c/heartbeat_thread.h"
#include "actors/sdk/c/troupe.h"

struct own_turn {
    struct lease *lease;
    const struct troupe_agent *agent;
    struct http *http;
    struct heartbeat_thread *heartbeat_thread;
    struct reply_list
        recalled; /* recorded replies to an earlier actor of this step, not yet reused */
    struct call_cache call_cache;
};

struct troupe_step {
    struct own_turn *turn;
    struct arena *arena; /* separate from the lease's, which the heartbeat thread is using */
    int64_t number;
    GArray *actions; /* struct action; NULL in execute */
    const char *output, *answer, *failure;
    bool lost_a_call; /* a model call was cut off by a halt, so the decision is discarded */
};

/* Compacts the transcript before that step is decided, if the agent has `context_tokens`. */
enum context_fit step_fit_context(struct own_turn *turn, int64_t number, struct error *err);
#endif
