#include "broker/core/placement.h"

#include "broker/core/admission.h"
#include "broker/core/advance.h"
#include "broker/core/calls.h"
#include "broker/core/lines.h"
#include "broker/core/runs.h"

/* Room for each slot to keep a few participants warm, and for one slot to keep many. */
#define ACTORS_PER_SLOT 4
#define ACTORS_LEAST_ROOM 32

static char *parking_for(const struct activation *activation)
{
    return g_strconcat(activation->run->id, activation->key, NULL);
}

struct actor *placement_parked_for(const struct core *core, const struct activation *activation)
{
    if (!g_hash_table_size(core->parked))
        return NULL;
    g_autofree char *parking = parking_for(activation);
    return g_hash_table_lookup(core->parked, parking);
}

void placement_unpark(struct core *core, const struct activation *activation)
{
    struct actor *actor = placement_parked_for(core, activation);
    if (!actor)
        return;
    actor->delays = activation->run;
    actor->delays->leaving++;
    runs_set_changed(core, actor->delays);
    actor_dismiss(core, actor);
}

static void park(struct core *core, struct actor *actor, const struct activation *activation)
{
    placement_unpark(core, activation);
    actor_set_state(core, actor, ACTOR_PARKED);
    actor->parking = parking_for(activation);
    g_strlcpy(actor->run.text, activation->run->id, sizeof actor->run.text);
    g_hash_table_insert(core->parked, actor->parking, actor);
}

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
            (struct record_turn_started){activation->goal->id, actor->id.text, location};
        core_emit_for(core, activation, record);
    }
    actor_set_state(core, actor, ACTOR_LEASED);
    actor_tell(core, actor);
}

static bool make_room(struct core *core, struct worker *worker)
{
    bool is_full = g_hash_table_size(core->actors) >= core->settings.actors_max;
    bool is_crowded =
        worker->actor_count >= MAX(worker->slots * ACTORS_PER_SLOT, ACTORS_LEAST_ROOM);
    if ((is_full || is_crowded) && worker->warm.length) {
        actor_dismiss(core, g_queue_peek_head(&worker->warm));
        return true;
    }
    /* Work that waits comes before children that only may be wanted again. */
    GHashTableIter parked = each_start(core->parked);
    if (is_full && g_hash_table_size(core->parked))
        actor_dismiss(core, each_next(&parked));
    return !is_full;
}

struct actor *placement_idle_for(const struct core *core, const struct worker *worker,
                                 const struct activation *activation)
{
    g_autofree char *identity = actor_identity_for(activation);
    struct actor *parked = placement_parked_for(core, activation);
    if (parked && parked->worker == worker && g_str_equal(parked->identity, identity))
        return parked;
    GQueue *pool = activation->job ? NULL : g_hash_table_lookup(worker->pools, identity);
    /* The most recently used, so that the spare ones reach their timeout. */
    return pool ? g_queue_peek_tail(pool) : NULL;
}

static struct actor *find_idle(struct core *core, const struct worker *worker,
                               const struct activation *activation)
{
    struct actor *idle = placement_idle_for(core, worker, activation);
    if (!idle || idle->state != ACTOR_PARKED)
        placement_unpark(core, activation);
    return idle;
}

static bool place(struct core *core, struct worker *worker, struct activation *activation)
{
    struct actor *actor = activation->agent->external
                              ? actors_add(core, worker, worker->id.text, activation)
                              : find_idle(core, worker, activation);
    if (actor) {
        actor->pid = actor->is_resident ? worker->pid : actor->pid;
        actor_occupy(actor, activation);
        give_lease(core, actor);
        return true;
    }
    if (!make_room(core, worker))
        return false;
    actor = actors_add(core, worker, peer_beside(worker->id.text, core_new_id(core).text).text,
                       activation);
    actor_occupy(actor, activation);
    actor_set_state(core, actor, ACTOR_STARTING);
    actor_tell(core, actor);
    return true;
}

void placement_flush(struct core *core)
{
    lines_serve(core, place);
}

void placement_request(struct core *core, struct activation *activation)
{
    if (!activation->queued && !activation->actor)
        lines_join(core, activation);
}

void placement_vacate(struct core *core, struct activation *activation)
{
    struct actor *actor = activation->actor;
    lines_leave(core, activation);
    if (!actor)
        return;
    actor_unoccupy(actor);
    if (actor->state != ACTOR_LEASED && actor->state != ACTOR_HALTING)
        return;
    if (actor->is_resident)
        actors_remove(core, actor);
    else if (actor->keeps)
        park(core, actor, activation);
    else if (activation->job)
        actor_dismiss(core, actor);
    else
        actor_set_state(core, actor, ACTOR_WARM);
}

void placement_halt(struct core *core, struct activation *activation)
{
    struct actor *actor = activation->actor;
    if (!actor || actor->state != ACTOR_LEASED)
        return;
    actor->waiting_ms = 0;
    actor_set_state(core, actor, ACTOR_HALTING);
    actor_tell(core, actor);
    admission_withdraw_actor(core, activation);
}

void placement_withdraw(struct core *core, struct run *run)
{
    EACH_VALUE (struct activation, activation, run->activations) {
        if (activation->lease_kind == LEASE_NOTIFY)
            continue;
        admission_withdraw(core, activation);
        placement_unpark(core, activation);
        if (activation_held_lease(activation))
            placement_halt(core, activation);
        else
            placement_vacate(core, activation);
    }
}

void placement_cool_down(struct core *core, const struct run *run)
{
    struct worker *worker = g_hash_table_lookup(core->workers, run->worker);
    while (worker && !worker->busy && worker->warm.length)
        actor_dismiss(core, g_queue_peek_head(&worker->warm));
}

bool placement_keeps_waiting(struct core *core, struct activation *activation)
{
    struct actor *actor = activation->actor;
    bool waits = activation->pending && actor->state == ACTOR_LEASED;
    if (waits == (actor->waiting_ms != 0))
        return waits;
    if (!waits)
        placement_allow_more_time(activation, core->now.monotonic_ms - actor->waiting_ms);
    actor->waiting_ms = waits ? MAX(core->now.monotonic_ms, 1) : 0;
    actor_count(actor, !waits);
    return waits;
}

void placement_allow_more_time(struct activation *activation, int64_t duration_ms)
{
    if (activation->actor->state == ACTOR_LEASED)
        activation->actor->deadline_ms += duration_ms;
}

bool placement_has_parked(const struct core *core, const struct worker *worker)
{
    EACH_VALUE (const struct actor, actor, core->parked)
        if (actor->worker == worker)
            return true;
    return false;
}

void placement_adopt(struct core *core, struct run *run)
{
    EACH_VALUE (struct activation, activation, run->activations) {
        const struct lease *lease = activation_held_lease(activation);
        if (!lease)
            continue;
        struct actor *actor =
            actors_add(core, workers_expect(core, lease->worker), lease->actor, activation);
        actor->pid = lease->pid;
        actor_occupy(actor, activation);
        actor_set_state(core, actor, ACTOR_LEASED);
    }
}

void placement_evict(struct core *core, struct worker *worker, const char *cause, GPtrArray *runs)
{
    g_autoptr(GList) actors = g_hash_table_get_values(core->actors);
    for (GList *link = actors; link; link = link->next) {
        struct actor *actor = link->data;
        if (actor->worker != worker)
            continue;
        struct lease *lease = actor->activation ? activation_held_lease(actor->activation) : NULL;
        if (lease) {
            calls_give_up(core, lease, cause);
            core_emit_on(core, lease, 0,
                         (struct record){.type = RECORD_LEASE_ENDED, .lease_ended = {cause}});
        }
        if (actor->activation)
            g_ptr_array_add(runs, actor->activation->run);
        actors_remove(core, actor);
    }
}

/* After a restart, an actor that keeps children names the lease that it kept them from. */
static bool park_again(struct core *core, const char *peer, const struct msg *msg)
{
    struct error unused;
    struct run *run = msg->run ? runs_named(core, msg, &unused) : NULL;
    const struct lease *lease = run ? g_hash_table_lookup(run->leases, &msg->lease) : NULL;
    if (!lease || run->stopped || !g_str_equal(lease->actor, peer) ||
        !(run_is_on_fleet(run) || g_str_equal(lease->worker, run->worker)))
        return false;
    const struct activation *activation = lease->turn->activation;
    if (activation->turn->lease != lease || activation->agent->external || activation->actor ||
        lease->epoch < MAX(run->edited_at, run->cleared_at))
        return false;
    struct actor *actor = actors_add(core, workers_expect(core, lease->worker), peer, activation);
    actor->pid = lease->pid;
    park(core, actor, activation);
    run_advance(core, run);
    return true;
}

int on_hello(struct core *core, const char *peer, const struct msg *msg, UNUSED struct error *err)
{
    struct actor *actor = g_hash_table_lookup(core->actors, peer);
    if (!actor) {
        if (!park_again(core, peer, msg))
            core_send(core, peer, (struct msg){.type = MSG_DISMISS});
    } else if (actor->state == ACTOR_STARTING) {
        actor->pid = msg->hello.pid;
        if (actor->activation)
            give_lease(core, actor);
        else
            actor_dismiss(core, actor);
    } else {
        actor_tell(core, actor);
    }
    return 0;
}

static void record_death(struct core *core, const struct activation *activation, const char *cause)
{
    struct lease *lease = activation_held_lease(activation);
    struct record death = {.type = RECORD_ACTOR_DIED, .actor_died = {cause}};
    if (lease) {
        calls_give_up(core, lease, "its actor died");
        core_emit_on(core, lease, 0, death);
    } else {
        core_emit_for(core, activation, death);
    }
}

void placement_bury(struct core *core, struct actor *actor, const char *cause)
{
    struct activation *activation = actor->activation;
    if (activation)
        record_death(core, activation, cause);
    actors_remove(core, actor);
    admission_reconsider(core);
    if (activation)
        run_advance(core, activation->run);
}

int on_exited(struct core *core, const char *peer, const struct msg *msg, UNUSED struct error *err)
{
    struct actor *actor =
        g_hash_table_lookup(core->actors, peer_beside(peer, msg->exited.actor).text);
    struct worker *worker = g_hash_table_lookup(core->workers, peer);
    core_answer(core, peer, msg, (struct msg){.type = MSG_OK});
    /* The worker takes any `ok` to mean that it has been heard, and keeps its actors alive on it.
     */
    if (worker)
        worker->heard_ms = core->now.monotonic_ms;
    if (actor && actor->worker == worker)
        placement_bury(core, actor, actor->fate ? actor->fate : msg->exited.cause);
    return 0;
}
