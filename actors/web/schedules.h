/* schedules.h - gives the broker the schedules of the published pipelines, and keeps offering a
 * worker for their runs. The broker alone decides when they fire. */
#ifndef ACTORS_WEB_SCHEDULES_H
#define ACTORS_WEB_SCHEDULES_H
#include "actors/web/gateway.h"

typedef struct schedules Schedules;

/* Waits until the broker has stored each one. NULL if it refuses any. Borrows the gateway. */
struct schedules *schedules_publish(struct gateway *gateway, struct error *err);
void schedules_destroy(struct schedules *schedules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Schedules, schedules_destroy)

/* Call it at least once a second. It does not block. */
void schedules_keep_serving(struct schedules *schedules);
#endif
