/* private_worker.h - the worker that takes only one command's runs, with that command's keys. */
#ifndef ACTORS_CLIENT_PRIVATE_WORKER_H
#define ACTORS_CLIENT_PRIVATE_WORKER_H
#include <sys/types.h>

#include "common/base/id.h"
#include "common/host/home.h"
#include "common/protocol/message.h"

struct private_worker {
    struct id id;
    pid_t pid;
    int fd; /* readable once the worker has gone; and the worker goes once this is closed */
    enum exit_policy exit_policy;
};

/* It offers at least that many slots, unless TROUPE_SLOTS gives their number. */
struct private_worker *private_worker_start(const struct home *home, int64_t slots,
                                            struct error *err);

/* Lets it outlive this process, for as long as its runs need it. NULL is accepted. */
int private_worker_release(struct private_worker *worker, enum exit_policy exit_policy,
                           struct error *err);

/* Lets it outlive this process for that run. Its other runs still stop as it is ended. */
int private_worker_keep_run(struct private_worker *worker, struct id run, struct error *err);

bool private_worker_has_gone(const struct private_worker *worker);

/* Unless it was released, returns once it and all that it started have ended. */
void private_worker_end(struct private_worker *worker);
#endif
