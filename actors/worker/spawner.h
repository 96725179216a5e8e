/* spawner.h - a worker's handle on its spawner, and on the actors that it has asked for. */
#ifndef ACTORS_WORKER_SPAWNER_H
#define ACTORS_WORKER_SPAWNER_H
#include "common/host/home.h"

struct spawner;

/* Called once for each actor that has been started, and for each kill of one that is not there. */
typedef void exit_handler(void *context, const char *actor, const char *cause);

/* `workspace` is a fleet worker's, or NULL. */
struct spawner *spawner_create(const struct home *home, const char *workspace, int worker_lock_fd,
                               exit_handler *on_exit, void *context);
/* Returns once every actor, and all that they started, has ended. */
void spawner_destroy(struct spawner *spawner);

/* Both are safe to repeat. An order may be dropped when many are waiting. `copy` may be NULL. */
void spawner_start_actor(struct spawner *spawner, const char *actor, const char *copy);
void spawner_kill_actor(struct spawner *spawner, const char *actor);

size_t spawner_actor_count(const struct spawner *spawner);
void spawner_kill_all(struct spawner *spawner, const char *cause);

/* Call spawner_collect when this is readable. It changes, and is -1 while no spawner runs. */
int spawner_fd(const struct spawner *spawner);
void spawner_collect(struct spawner *spawner);
#endif
