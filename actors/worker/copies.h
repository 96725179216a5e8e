/* copies.h - the namespaces of private copies that a spawner holds open for its actors.
 *
 * Actors that the broker starts for the same copy are put in the same namespace. It is closed soon
 * after the last of them has gone, which leaves time for the next participant's actor to start. */
#ifndef ACTORS_WORKER_COPIES_H
#define ACTORS_WORKER_COPIES_H
#include <glib.h>

#include "actors/isolation/namespace.h"

struct held_copy {
    struct copy_namespace namespace;
    int actors;
    int64_t close_ms; /* once it has no actors; monotonic */
};

/* A table of them by name. Destroying it closes them all. */
GHashTable *copies_create(void);

/* Counts one more actor in that copy. NULL, with errno set, if its namespace cannot be made. */
struct held_copy *copies_join(GHashTable *copies, const char *name, const char *state_directory);
/* Accepts NULL. */
void copies_leave(struct held_copy *copy);

/* Closes those whose time has come. Returns how long to wait before the next call, as for poll. */
int copies_expire(GHashTable *copies);
#endif
