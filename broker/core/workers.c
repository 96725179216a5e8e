#include "broker/core/workers.h"

#include <string.h>

#include "broker/core/advance.h"
#include "broker/core/placement.h"
#include "broker/core/runs.h"
#include "common/base/limits.h"

/* Time for turns to halt. Notifications that take longer are delivered later. */
#define STOP_PATIENCE_MS 7000
#define HEARTBEAT_BYTES_MAX (256 * KIB)

struct worker *workers_expect(struct core *core, const char *id)
{
    struct worker *worker = g_hash_table_lookup(core->workers, id);
    if (worker || g_str_equal(id, WORKER_FLEET))
        return worker;
    worker = g_new0(struct worker, 1);
    worker->id = peer_of(id);
    worker->arena = arena_create();
    worker->heard_ms = core->now.monotonic_ms;
    worker->timeout_ms = core->settings.worker_timeout_ms;
    /* A pool's links are part of its actors, so only the queue itself is freed. */
    worker->pools = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_hash_table_insert(core->workers, worker->id.text, worker);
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
    const struct worker *worker = g_hash_table_lookup(core->workers, id);
    return worker ? !worker->dismissed : g_str_equal(id, WORKER_FLEET);
}

bool worker_is_leaving(const struct worker *worker)
{
    return worker->dismissed || (worker->fleet && worker->exit_policy == EXIT_POLICY_DRAINING);
}

void workers_leave(struct core *core, struct run *run)
{
    struct worker *worker = g_hash_table_lookup(core->workers, run->worker);
    if (worker)
        worker->is_judged = false;
    EACH_VALUE (struct activation, activation, run->activations) {
        placement_unpark(core, activation);
        if (!activation_held_lease(activation))
            placement_vacate(core, activation);
    }
}

void workers_move(struct core *core, struct run *run, const char *id)
{
    if (run_is_on_fleet(run))
        return;
    workers_expect(core, id);
    if (g_str_equal(run->worker, id))
        return;
    workers_leave(core, run);
    core_emit(core, run, (struct record){.type = RECORD_WORKER_CHANGED, .worker_changed = {id}});
}

void workers_offer(struct core *core, struct run *run, const char *id)
{
    if (id_is_valid(id) && !peer_key(core->sender) && !workers_has(core, run->worker) &&
        !core->stopping)
        workers_move(core, run, id);
}

static struct worker_row describe_worker(const struct worker *worker)
{
    return (struct worker_row){.name = worker->name,
                               .pid = worker->pid,
                               .slots = (int64_t)worker->slots,
                               .busy = (int64_t)worker->busy,
                               .tags = worker->fleet ? worker->fleet->tags : (struct texts){0},
                               .workspace_id = worker->fleet ? worker->fleet->workspace_id : NULL,
                               .draining = worker_is_leaving(worker)};
}

int on_heartbeat(struct core *core, const char *peer, const struct msg *msg, struct error *err)
{
    const struct msg_heartbeat *heartbeat = &msg->heartbeat;
    if (strlen(heartbeat->name) > 2 * (size_t)NAME_BYTES_MAX)
        return error_set(err, "the worker's name is too long");
    if (shape_packed_size(msg_heartbeat_shape(), heartbeat) > HEARTBEAT_BYTES_MAX)
        return error_set(err, "the worker's tags and the names of its variables are too many");
    if (peer_key(peer) && !heartbeat->fleet)
        return error_set(err, "a worker on another host must offer itself to the fleet");
    struct worker *worker = workers_expect(core, peer);
    worker->pid = heartbeat->pid;
    worker->slots = (size_t)heartbeat->slots;
    worker->timeout_ms = heartbeat->timeout_ms;
    worker->actors_reported = (size_t)heartbeat->actors;
    worker->exit_policy = heartbeat->exit_policy;
    worker->is_judged = false;
    worker->heard_ms = core->now.monotonic_ms;
    if (!worker->name) {
        worker->name = g_strdup(heartbeat->name);
        worker->fleet = COPY(worker->arena, offer, heartbeat->fleet);
        struct worker_row row = describe_worker(worker);
        core->effects.announce(core->effects.context,
                               &(struct msg){.type = MSG_WORKER_JOINED, .worker_joined = {&row}});
    }
    core_answer(core, peer, msg, (struct msg){.type = MSG_OK});
    return 0;
}

/* A private worker has its command's keys, so its runs pause. A fleet's find another. */
static void lose(struct core *core, struct worker *worker, const char *cause)
{
    struct peer id = worker->id;
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    runs_load_of_worker(core, id.text);
    placement_evict(core, worker, cause, runs);
    EACH_VALUE (struct run, run, core->runs) {
        if (g_str_equal(run->worker, id.text)) {
            workers_leave(core, run);
            g_ptr_array_add(runs, run);
        }
    }
    struct worker_row row = describe_worker(worker);
    if (worker->name)
        core->effects.announce(core->effects.context,
                               &(struct msg){.type = MSG_WORKER_LEFT, .worker_left = {&row}});
    g_hash_table_remove(core->workers, id.text);
    EACH_IN (struct run, run, runs)
        run_advance(core, run);
}

int on_farewell(struct core *core, const char *peer, const struct msg *msg,
                UNUSED struct error *err)
{
    struct worker *worker = g_hash_table_lookup(core->workers, peer);
    if (worker)
        lose(core, worker, "its worker has left");
    core_answer(core, peer, msg, (struct msg){.type = MSG_OK});
    return 0;
}

void core_check_workers(struct core *core, bool (*is_alive)(void *context, const char *worker),
                        void *context)
{
    g_autoptr(GList) workers = g_hash_table_get_values(core->workers);
    for (GList *link = workers; link; link = link->next) {
        struct worker *worker = link->data;
        if (!is_alive(context, worker->id.text))
            lose(core, worker, "its worker is gone");
    }
}

void workers_tick(struct core *core)
{
    g_autoptr(GList) workers = g_hash_table_get_values(core->workers);
    for (GList *link = workers; link; link = link->next) {
        struct worker *worker = link->data;
        if (core->now.monotonic_ms - worker->heard_ms > worker->timeout_ms)
            lose(core, worker, "its worker fell silent");
        else if (core->stopping && core->now.monotonic_ms - core->stopping_ms > STOP_PATIENCE_MS)
            core_send(core, worker->id.text, (struct msg){.type = MSG_DISMISS});
        else if (core->stopping)
            worker->is_judged = false;
    }
}

static bool is_needed(struct core *core, const struct worker *worker)
{
    if (worker->fleet || peer_key(worker->id.text)) {
        EACH_VALUE (const struct actor, actor, core->actors)
            if (actor->worker == worker && actor->activation)
                return true;
        return false;
    }
    /* After a restart, an actor that keeps children may not have said so yet. */
    if (worker->actors_reported > worker->actor_count && !core->stopping)
        return true;
    bool stays_for_people =
        worker->exit_policy != EXIT_POLICY_DRAINING || placement_has_parked(core, worker);
    return runs_need_worker(core, worker->id.text, stays_for_people);
}

void workers_flush(struct core *core)
{
    EACH_VALUE (struct worker, worker, core->workers) {
        if (worker->is_judged || worker->busy || !(worker->exit_policy || core->stopping))
            continue;
        worker->dismissed = worker->dismissed || !is_needed(core, worker);
        if (worker->dismissed)
            core_send(core, worker->id.text, (struct msg){.type = MSG_DISMISS});
        /* Its next heartbeat has this looked into again, in case the message was lost. */
        worker->is_judged = true;
    }
}

void core_describe(const struct core *core, struct msg_state *state, struct arena *arena)
{
    struct worker_row *workers =
        arena_new(arena, struct worker_row, g_hash_table_size(core->workers));
    struct actor_row *actors = arena_new(arena, struct actor_row, g_hash_table_size(core->actors));
    state->seq = core->seq;
    state->workers = (struct worker_row_list){workers, 0};
    state->actors = (struct actor_row_list){actors, 0};
    EACH_VALUE (const struct worker, worker, core->workers)
        if (worker->name)
            workers[state->workers.count++] = describe_worker(worker);
    EACH_VALUE (const struct actor, actor, core->actors)
        if (actor->pid && (actor->state != ACTOR_LEAVING || *actor->run.text))
            actors[state->actors.count++] =
                (struct actor_row){.pid = actor->pid,
                                   .kind = actor->kind,
                                   .run = *actor->run.text ? actor->run.text : NULL,
                                   .agent = actor->agent_name,
                                   .worker = actor->worker->name};
}
