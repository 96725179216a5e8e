/* pool.h - the connections and the private worker that handles share, since each costs far more to
 * make than a run does. They are reused only while the program's environment stays the same, and
 * are kept only while it has a pipeline or a run. Any thread may call these. */
#ifndef ACTORS_SDK_C_POOL_H
#define ACTORS_SDK_C_POOL_H
#include "actors/client/client.h"

/* Each pipeline and each connection in use holds the pool. The last release empties it. */
void pool_hold(void);
void pool_release(void);

/* For one handle at a time. `client->worker` is borrowed from `worker`. */
struct connection {
    struct client *client;
    struct shared_worker *worker; /* or NULL */
};

struct connection *pool_take(struct error *err);
/* Also leaves its worker. */
void pool_give_back(struct connection *connection);

/* Gives the connection a worker that has the program's present environment. */
int pool_join_worker(struct connection *connection, struct error *err);
/* With `retire`, no later handle joins that worker, so it ends with the last one that has it. */
void pool_leave_worker(struct connection *connection, bool retire);
/* Lets the run outlive this process on the connection's worker, and leaves that worker. */
int pool_detach_run(struct connection *connection, struct id run, struct error *err);
#endif
