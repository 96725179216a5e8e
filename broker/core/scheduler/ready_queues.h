/* ready_queues.h - the activations that wait for an actor, and who is next.
 *
 * Activations that came from one client and need the same of a worker share a queue. The queues are
 * served round robin, so a large batch gets no more of a busy fleet than one conversation asks for,
 * and a queue that no worker can take holds up no other. */
#ifndef BROKER_CORE_SCHEDULER_READY_QUEUES_H
#define BROKER_CORE_SCHEDULER_READY_QUEUES_H
#include "broker/core/scheduler/workers.h"

void ready_queue_destroy(struct ready_queue *queue);

/* An urgent activation goes to the front of its queue. */
void ready_queues_add(struct core *core, struct activation *activation, bool is_urgent);
/* Does nothing if the activation is in no queue. */
void ready_queues_remove(struct core *core, struct activation *activation);

/* Calls `place` for each activation that a worker has room for, and removes it from its queue.
 * If `place` returns false, the activation stays and nothing more is served. */
void ready_queues_serve(struct core *core, bool (*place)(struct core *core, struct worker *worker,
                                                         struct activation *activation));
#endif
