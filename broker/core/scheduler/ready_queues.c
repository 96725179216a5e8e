#include "broker/core/scheduler/ready_queues.h"

#include "broker/core/scheduler/actor_pool.h"
#include "broker/core/scheduler/worker_match.h"

/* How many actors a private worker starts at a time: this many, or more once it is busy. */
#define STARTING_LEAST 4
#define BUSY_SLOTS_PER_START 12

struct ready_queue {
    char *key;
    GQueue waiting; /* struct activation */
    GList link;     /* in the round robin */
};

void ready_queue_destroy(struct ready_queue *queue)
{
    g_queue_clear(&queue->waiting);
    g_free(queue->key);
    g_free(queue);
}

void ready_queues_add(struct core *core, struct activation *activation, bool is_urgent)
{
    struct scheduler *scheduler = core->scheduler;
    g_autofree char *key = worker_match_key(core, activation);
    struct ready_queue *queue = g_hash_table_lookup(scheduler->queues, key);
    if (!queue) {
        queue = g_new(struct ready_queue, 1);
        *queue = (struct ready_queue){g_steal_pointer(&key), .link.data = queue};
        g_hash_table_insert(scheduler->queues, queue->key, queue);
        g_queue_push_tail_link(&scheduler->round_robin, &queue->link);
    }
    (is_urgent ? g_queue_push_head : g_queue_push_tail)(&queue->waiting, activation);
    activation->live.queue_link = is_urgent ? queue->waiting.head : queue->waiting.tail;
    activation->live.queue = queue;
}

void ready_queues_remove(struct core *core, struct activation *activation)
{
    struct ready_queue *queue = g_steal_pointer(&activation->live.queue);
    if (!queue)
        return;
    g_queue_delete_link(&queue->waiting, g_steal_pointer(&activation->live.queue_link));
    if (queue->waiting.length)
        return;
    g_queue_unlink(&core->scheduler->round_robin, &queue->link);
    g_hash_table_remove(core->scheduler->queues, queue->key);
}

/* A private worker starts only a few actors at a time, because a turn that waits for those often
 * finds that a warm actor has come free meanwhile. On a fleet a start is mostly the network's round
 * trips, which should overlap. */
static bool should_await_starts(const struct core *core, const struct worker *worker,
                                const struct activation *activation)
{
    return !worker->fleet && !activation->job &&
           worker->starting >= MAX(STARTING_LEAST, worker->busy / BUSY_SLOTS_PER_START) &&
           !actor_pool_idle_for(core, worker, activation);
}

void ready_queues_serve(struct core *core, bool (*place)(struct core *core, struct worker *worker,
                                                         struct activation *activation))
{
    GQueue *round_robin = &core->scheduler->round_robin;
    bool has_room = round_robin->length && worker_match_any_room(core);
    for (GList *link = round_robin->head; link;) {
        struct ready_queue *queue = link->data;
        struct activation *first = g_queue_peek_head(&queue->waiting);
        struct worker *worker = has_room || first->job ? worker_match_choose(core, first) : NULL;
        if (!worker || should_await_starts(core, worker, first)) {
            link = link->next;
            continue;
        }
        if (!place(core, worker, first))
            return;
        /* The queue goes to the back, where this loop comes to it again. */
        GList *before = link->prev;
        g_queue_unlink(round_robin, link);
        g_queue_push_tail_link(round_robin, link);
        ready_queues_remove(core, first);
        link = before ? before->next : round_robin->head;
        has_room = worker_match_any_room(core);
    }
}
