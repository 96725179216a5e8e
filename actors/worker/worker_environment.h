/* worker_environment.h - tells the workers apart whose actors would not behave alike. */
#ifndef ACTORS_WORKER_WORKER_ENVIRONMENT_H
#define ACTORS_WORKER_WORKER_ENVIRONMENT_H
#include "common/base/arena.h"

/* A digest of all that an actor inherits from this process: its variables, user, limits,
 * namespaces and the like. It leaves out the values that a shell changes by itself. NULL if some
 * of that cannot be read. */
const char *worker_environment_digest(struct arena *arena);
#endif
