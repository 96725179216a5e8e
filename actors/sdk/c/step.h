/* step.h - one call of the user's decide or execute: what it may ask, and what it has said. */
#ifndef ACTORS_SDK_C_STEP_H
#define ACTORS_SDK_C_STEP_H
#include "actors/runtime/lease.h"
#include "actors/sdk/c/heartbeat_thread.h"
#include "actors/sdk/c/troupe.h"

struct own_turn {
    struct lease *lease;
    const struct troupe_agent *agent;
    struct http *http;
    struct heartbeat_thread *heartbeat_thread;
    struct reply_list recalled; /* what is left of a predecessor's calls */
};

struct troupe_step {
    struct own_turn *turn;
    struct arena *arena; /* not the lease's, which the heartbeat thread has meanwhile */
    int64_t number;
    GArray *actions; /* struct action; NULL in execute */
    const char *output, *answer, *failure;
    bool lost_a_call; /* to a halt, so what it decides is worth nothing */
};
#endif
