#include "broker/core/scheduler/workers.h"

#include "common/base/each.h"

/* How long a stopping broker waits for turns to halt. Notifications that take longer are delivered
 * by a later broker. */
#define STOP_TIMEOUT_MS 7000

struct worker *workers_find(const struct core *core, const char *id)
{
    return g_hash_table_lookup(core->scheduler->workers, id);
}

struct worker *workers_expect(struct core *core, const char *id)
{
    struct worker *worker = workers_find(core, id);
    if (worker || g_str_equal(id, WORKER_FLEET))
        return worker;
    worker = g_new0(struct worker, 1);
    worker->id = peer_of(id);
    worker->number = ++core->scheduler->last_worker_number;
    worker->arena = arena_create();
    worker->heard_ms = core->now.monotonic_ms;
    worker->timeout_ms = core->settings.worker_timeout_ms;
    /* A pool's links are part of its actors, so only the queue itself is freed. */
    worker->pools = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_hash_table_insert(core->scheduler->workers, worker->id.text, worker);
    return worker;
}

void worker_destroy(struct worker *worker)
{
    arena_destroy(worker->arena);
    g_hash_table_unref(worker->pools);
    g_free(worker->name);
    g_free(worker);
}

bool workers_has(const struct core *core, const char *id)
{
    const struct worker *worker = workers_find(core, id);
    return worker ? !worker->dismissed : g_str_equal(id, WORKER_FLEET);
}

bool worker_is_leaving(const struct worker *worker)
{
    return worker->dismissed || (worker->fleet && worker->exit_policy == EXIT_POLICY_DRAINING);
}

bool worker_is_overdue(const struct core *core, const struct worker *worker)
{
    /* A worker sends six heartbeats or more within its timeout. */
    return core->now.monotonic_ms - worker->heard_ms > worker->timeout_ms / 4;
}

bool worker_is_silent(const struct core *core, const struct worker *worker)
{
    return core->now.monotonic_ms - worker->heard_ms > worker->timeout_ms;
}

struct worker_row worker_describe(const struct worker *worker)
{
    return (struct worker_row){.name = worker->name,
                               .pid = worker->pid,
                               .slots = (int64_t)worker->slots,
                               .busy = (int64_t)worker->busy,
                               .tags = worker->fleet ? worker->fleet->tags : (struct texts){0},
                               .workspace_id = worker->fleet ? worker->fleet->workspace_id : NULL,
                               .draining = worker_is_leaving(worker)};
}

void workers_take_heartbeat(struct core *core, const char *id,
                            const struct msg_heartbeat *heartbeat)
{
    struct worker *worker = workers_expect(core, id);
    worker->pid = heartbeat->pid;
    worker->slots = (size_t)heartbeat->slots;
    worker->timeout_ms = heartbeat->timeout_ms;
    worker->actors_reported = (size_t)heartbeat->actors;
    worker->exit_policy = heartbeat->exit_policy;
    worker->is_need_known = false;
    worker->heard_ms = core->now.monotonic_ms;
    if (heartbeat->environment && !worker->environment)
        worker->environment = arena_text(worker->arena, heartbeat->environment);
    if (worker->name)
        return;
    worker->name = g_strdup(heartbeat->name);
    worker->fleet = COPY(worker->arena, offer, heartbeat->fleet);
    struct worker_row row = worker_describe(worker);
    core_announce(core, (struct msg){.type = MSG_WORKER_JOINED, .worker_joined = {&row}});
}

void workers_remove(struct core *core, struct worker *worker)
{
    struct worker_row row = worker_describe(worker);
    if (worker->name)
        core_announce(core, (struct msg){.type = MSG_WORKER_LEFT, .worker_left = {&row}});
    g_hash_table_remove(core->scheduler->workers, worker->id.text);
}

void workers_tick(struct core *core)
{
    if (!core->stopping)
        return;
    EACH_VALUE (struct worker, worker, core->scheduler->workers) {
        if (core->now.monotonic_ms - core->stopping_ms > STOP_TIMEOUT_MS)
            core_send(core, worker->id.text, (struct msg){.type = MSG_DISMISS});
        else
            worker->is_need_known = false;
    }
}
