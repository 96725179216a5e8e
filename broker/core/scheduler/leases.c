#include "broker/core/scheduler/leases.h"

#include "broker/core/scheduler/ready_queues.h"
#include "broker/core/state/isolation.h"
#include "broker/core/state/run_cache.h"
#include "common/base/each.h"
#include "common/pipeline/kinds.h"

static void give_lease(struct core *core, struct actor *actor)
{
    struct activation *activation = actor->activation;
    const struct turn *turn = activation_open_turn(activation);
    const struct worker *worker = actor->worker;
    const struct lease_location *location =
        worker->fleet
            ? &(struct lease_location){worker->id.text, worker->name, worker->fleet->workspace_id}
            : NULL;
    struct record record = {.pid = actor->pid, .turn_resumed = {actor->id.text, location}};
    if (activation->lease_kind != LEASE_TURN) {
        record.type = RECORD_BACKGROUND_LEASED;
        core_emit_for(core, activation, record);
    } else if (turn) {
        record.type = RECORD_TURN_RESUMED;
        core_emit_on(core, turn->lease, 0, record);
    } else {
        record.type = RECORD_TURN_STARTED;
        record.turn_started =
            (struct record_turn_started){activation->messages.prompt->id, actor->id.text, location};
        core_emit_for(core, activation, record);
    }
    actor_set_state(core, actor, ACTOR_LEASED);
    actor->new_lease_link.data = actor;
    g_queue_push_tail_link(&core->scheduler->new_leases, &actor->new_lease_link);
}

/* An actor that is parked for the activation but cannot take it here is dismissed. */
static struct actor *find_idle(struct core *core, const struct worker *worker,
                               const struct activation *activation)
{
    struct actor *idle = actor_pool_idle_for(core, worker, activation);
    if (!idle || idle->state != ACTOR_PARKED)
        actor_pool_unpark(core, activation);
    return idle;
}

/* Gives the activation an idle actor at once, or starts one that gets the lease when it says hello.
 */
static bool place(struct core *core, struct worker *worker, struct activation *activation)
{
    struct actor *actor = kind_of(activation->agent)->is_self_hosted
                              ? actor_pool_add(core, worker, worker->id.text, activation)
                              : find_idle(core, worker, activation);
    if (actor) {
        actor->pid = actor->is_external ? worker->pid : actor->pid;
        actor_occupy(actor, activation);
        give_lease(core, actor);
        return true;
    }
    if (!actor_pool_make_room(core, worker))
        return false;
    actor = actor_pool_add(core, worker, peer_beside(worker->id.text, core_new_id(core).text).text,
                           activation);
    actor_occupy(actor, activation);
    actor_set_state(core, actor, ACTOR_STARTING);
    actor_send_order(core, actor);
    return true;
}

void leases_flush(struct core *core)
{
    ready_queues_serve(core, place);
}

struct actor *leases_next_new(struct core *core)
{
    GList *link = g_queue_pop_head_link(&core->scheduler->new_leases);
    return link ? g_steal_pointer(&link->data) : NULL;
}

void leases_request(struct core *core, struct activation *activation, bool is_urgent)
{
    if (!activation_is_scheduled(activation))
        ready_queues_add(core, activation, is_urgent);
}

void leases_vacate(struct core *core, struct activation *activation)
{
    struct actor *actor = activation->live.actor;
    ready_queues_remove(core, activation);
    if (!actor)
        return;
    actor_unoccupy(actor);
    if (actor->state != ACTOR_LEASED && actor->state != ACTOR_HALTING)
        return;
    if (actor->is_external)
        actor_pool_remove(core, actor);
    else if (actor->has_children)
        actor_pool_park(core, actor, activation);
    else if (activation->job)
        actor_dismiss(core, actor);
    else
        actor_set_state(core, actor, ACTOR_WARM);
}

void leases_halt(struct core *core, struct activation *activation)
{
    struct actor *actor = activation->live.actor;
    if (!actor || actor->state != ACTOR_LEASED)
        return;
    actor->waiting_since_ms = 0;
    actor_set_state(core, actor, ACTOR_HALTING);
    actor_send_order(core, actor);
}

bool lease_may_begin_work(const struct lease *lease)
{
    return lease->held && lease->turn->activation->live.actor->state == ACTOR_LEASED;
}

bool leases_track_approval_wait(struct core *core, struct activation *activation)
{
    struct actor *actor = activation->live.actor;
    bool waits = activation->pending_approvals && actor->state == ACTOR_LEASED;
    if (waits == (actor->waiting_since_ms != 0))
        return waits;
    if (!waits)
        activation->live.waited_ms += core->now.monotonic_ms - actor->waiting_since_ms;
    actor->waiting_since_ms = waits ? MAX(core->now.monotonic_ms, 1) : 0;
    actor_set_counted(actor, !waits);
    return waits;
}

void leases_adopt(struct core *core, struct run *run)
{
    EACH_VALUE (struct activation, activation, run->flow.activations) {
        const struct lease *lease = activation_held_lease(activation);
        if (!lease)
            continue;
        struct actor *actor =
            actor_pool_add(core, workers_expect(core, lease->worker), lease->actor, activation);
        actor->pid = lease->pid;
        actor_occupy(actor, activation);
        actor_set_state(core, actor, ACTOR_LEASED);
    }
}

/* A restarted broker does not know of parked actors. Each names its last lease when it says hello,
 * and is parked again if nothing has happened to that activation since. */
static bool park_again(struct core *core, const char *peer, const struct msg *msg)
{
    struct run *run = run_cache_load(core, msg->run);
    const struct lease *lease = run ? g_hash_table_lookup(run->leases.by_epoch, &msg->lease) : NULL;
    if (!lease || run->lifecycle.stopped || !g_str_equal(lease->actor, peer) ||
        !(run_is_on_fleet(run) || g_str_equal(lease->worker, run->worker)))
        return false;
    const struct activation *activation = lease->turn->activation;
    const struct isolation *isolation = isolation_of(activation);
    if (isolation && lease->epoch < isolation->moved_at)
        return false;
    if (activation->turn->lease != lease || activation->is_closed ||
        !turn_is_by(lease->turn, activation->agent) || kind_of(activation->agent)->is_self_hosted ||
        activation->live.actor || lease->epoch < MAX(run->edited_at, run->conversation.cleared_at))
        return false;
    struct actor *actor =
        actor_pool_add(core, workers_expect(core, lease->worker), peer, activation);
    actor->pid = lease->pid;
    actor_pool_park(core, actor, activation);
    run_mark_dirty(core, run);
    return true;
}

void leases_greet(struct core *core, const char *peer, const struct msg *hello)
{
    struct actor *actor = actor_pool_find(core, peer);
    if (!actor) {
        if (!park_again(core, peer, hello))
            core_send(core, peer, (struct msg){.type = MSG_DISMISS});
    } else if (actor->state == ACTOR_STARTING) {
        actor->pid = hello->hello.pid;
        if (actor->activation)
            give_lease(core, actor);
        else
            actor_dismiss(core, actor);
    } else {
        actor_send_order(core, actor);
    }
}

void leases_leave_worker(struct core *core, struct run *run)
{
    struct worker *worker = workers_find(core, run->worker);
    if (worker)
        worker->is_need_known = false;
    EACH_VALUE (struct activation, activation, run->flow.activations) {
        actor_pool_unpark(core, activation);
        if (!activation_held_lease(activation))
            leases_vacate(core, activation);
    }
}

void leases_move_run(struct core *core, struct run *run, const char *id)
{
    if (run_is_on_fleet(run))
        return;
    workers_expect(core, id);
    if (g_str_equal(run->worker, id))
        return;
    leases_leave_worker(core, run);
    core_emit(core, run, (struct record){.type = RECORD_WORKER_CHANGED, .worker_changed = {id}});
}
