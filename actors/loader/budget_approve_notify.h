/* budget_approve_notify.h - the `budget`, `approve` and `notify` keys. */
#ifndef ACTORS_LOADER_BUDGET_APPROVE_NOTIFY_H
#define ACTORS_LOADER_BUDGET_APPROVE_NOTIFY_H
#include "actors/loader/map_keys.h"

key_reader read_budget; /* const struct pipeline_budget * */
key_reader read_notify; /* const struct notify * */

/* Marks the agents that it names, after agents_read. The node may be NULL. */
int approve_read(struct loader *loader, const struct node *node);

/* For the loader of a sub-pipeline: fails if the run would not honour its `budget` or `notify`. */
int budget_and_notify_check_included(struct loader *loader, const struct pipeline *included,
                                     const struct pipeline_budget *of_run);
#endif
