/* copy.h - an actor's work in the private copy of an isolated step.
 *
 * The journal has the step's changes as a patch, which each report of a result brings up to date.
 * The copy is only a cache of the workspace with that patch applied. The first actor to find none
 * makes it, and the others in its namespace share it. */
#ifndef ACTORS_ISOLATION_COPY_H
#define ACTORS_ISOLATION_COPY_H
#include "actors/runtime/lease.h"

/* For a lease whose assignment has a `copy`. Afterwards its workspace's path leads to the copy, and
 * its reports carry the changes. */
int copy_enter(struct lease *lease, struct error *err);
#endif
