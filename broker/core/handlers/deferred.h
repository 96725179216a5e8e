/* deferred.h - a request that only reads a large run waits while that run is loaded a slice at a
 * time, with other runs' messages taken in between. */
#ifndef BROKER_CORE_HANDLERS_DEFERRED_H
#define BROKER_CORE_HANDLERS_DEFERRED_H
#include "broker/core/handlers/handler.h"

struct deferred {
    struct peer peer;
    enum peer_role role;
    int64_t id;
    size_t size;
    char packed[];
};

/* Loads a slice of what the request needs. True if there is more, and the request has been kept. */
bool deferred_keep_if_unready(struct core *core, const struct request *request);
/* The request that has waited longest, to be received again; or NULL. Caller frees. */
struct deferred *deferred_take(struct core *core);
#endif
