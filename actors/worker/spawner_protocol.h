/* spawner_protocol.h - what a worker and its spawner say to each other, over two pipes. Each struct
 * is small enough to be written and read whole. */
#ifndef ACTORS_WORKER_SPAWNER_PROTOCOL_H
#define ACTORS_WORKER_SPAWNER_PROTOCOL_H
#include "common/base/id.h"
#include "common/host/process.h"

enum spawner_fd { SPAWNER_WORKER_LOCK_FD = PROCESS_FIRST_FD, SPAWNER_ORDERS_FD, SPAWNER_EXITS_FD };

struct spawner_order {
    struct id actor;
    bool kill;      /* otherwise start it */
    struct id copy; /* the name of the private copy to start it in, or empty */
};

/* An actor's exit status when it could not open its socket. */
#define ACTOR_EXIT_NO_ROOM 71

struct actor_exit {
    struct id actor;
    int wait_status;
    int fork_errno; /* set if it never started */
};
#endif
