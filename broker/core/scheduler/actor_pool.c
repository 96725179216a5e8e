#include "broker/core/scheduler/actor_pool.h"

#include "broker/core/scheduler/assignment.h"
#include "broker/core/state/call_grant.h"
#include "broker/core/state/isolation.h"
#include "broker/core/state/run_cache.h"
#include "common/base/each.h"
#include "common/pipeline/kinds.h"

/* How much longer than other warm actors one keeps its copy, for a run that only waits. */
#define WAITING_COPY_MS 840000
/* An order that has shown no effect is sent again this often. */
#define REMIND_MS 1000
/* An actor enforces its own time limit. This long after, it is taken to be stuck. */
#define OVERRUN_MS 10000
#define NEVER_MS (INT64_MAX / 2)

/* A worker with more actors than this dismisses a warm one for each that it starts. Each slot that
 * it has had in use can keep a few participants warm, and a worker with one slot can still keep
 * many. */
#define ACTORS_PER_SLOT 4
#define ACTORS_PER_WORKER_LEAST 32

/* How long an actor may stay in each state. */
static const struct {
    int64_t timeout_ms;
    const char *kill_reason;
} states[] = {
    [ACTOR_STARTING] = {60000, "was killed because it did not start"},
    [ACTOR_LEASED] = {OVERRUN_MS, "was killed because it overran its time limit"},
    [ACTOR_HALTING] = {5000, "was killed because it did not stop when told to"},
    [ACTOR_WARM] = {60000},
    [ACTOR_PARKED] = {NEVER_MS},
    [ACTOR_LEAVING] = {5000},
    [ACTOR_KILLING] = {NEVER_MS},
};

static struct id copy_for(const struct activation *activation, const struct worker *worker)
{
    return isolation_copy_name(activation->run, isolation_of(activation), worker->id.text);
}

static struct sha256_text identity_for(const struct activation *activation,
                                       const struct worker *worker)
{
    const struct run *run = activation->run;
    g_autofree char *parts =
        g_strconcat(shared_pipeline_agent_digest(run->live.shared_pipeline, activation->agent).text,
                    copy_for(activation, worker).text, " ", run->submission->workspace, NULL);
    return sha256_of_text(parts);
}

struct actor *actor_pool_find(const struct core *core, const char *id)
{
    return g_hash_table_lookup(core->scheduler->actors, id);
}

struct actor *actor_pool_add(struct core *core, struct worker *worker, const char *id,
                             const struct activation *activation)
{
    struct actor *actor = g_new(struct actor, 1);
    *actor = (struct actor){.worker = worker,
                            .state = ACTOR_STARTING,
                            .identity = identity_for(activation, worker),
                            .copy = copy_for(activation, worker),
                            .agent_name = g_strdup(activation->agent->name),
                            .kind = activation->lease_kind == LEASE_TURN
                                        ? kind_of(activation->agent)->name
                                        : lease_kind_names[activation->lease_kind],
                            .warm_link.data = actor,
                            .pool_link.data = actor};
    actor->id = peer_of(id);
    if (*actor->copy.text)
        g_strlcpy(actor->copy_run.text, activation->run->id, sizeof actor->copy_run.text);
    actor->is_external = g_str_equal(id, worker->id.text);
    g_hash_table_insert(core->scheduler->actors, actor->id.text, actor);
    worker->actor_count++;
    worker->starting++;
    return actor;
}

void actor_pool_remove(struct core *core, struct actor *actor)
{
    actor_unoccupy(actor);
    actor_set_state(core, actor, ACTOR_KILLING);
    if (actor->delayed_run) {
        actor->delayed_run->live.leaving_actors--;
        run_mark_changed(core, actor->delayed_run);
    }
    actor->worker->actor_count--;
    g_hash_table_remove(core->scheduler->actors, actor->id.text);
}

void actor_destroy(struct actor *actor)
{
    g_free(actor->agent_name);
    g_free(actor->parking_key);
    g_free(actor);
}

void actor_set_counted(struct actor *actor, bool counts)
{
    if (actor->counted)
        --*actor->counted;
    actor->counted = NULL;
    if (!counts)
        return;
    actor->counted = actor->activation->job ? &actor->worker->jobs : &actor->worker->busy;
    ++*actor->counted;
    actor->worker->busy_peak = MAX(actor->worker->busy_peak, actor->worker->busy);
}

void actor_occupy(struct actor *actor, struct activation *activation)
{
    actor->activation = activation;
    actor->has_children = false;
    g_strlcpy(actor->run.text, activation->run->id, sizeof actor->run.text);
    activation->live.actor = actor;
    if ((actor->isolation = isolation_of(activation))) {
        actor->isolation->actors++;
        actor->isolation->busy_worker = actor->worker->id;
    }
    actor_set_counted(actor, true);
}

void actor_unoccupy(struct actor *actor)
{
    if (actor->activation)
        actor->activation->live.actor = NULL;
    actor->activation = NULL;
    if (actor->isolation)
        actor->isolation->actors--;
    actor->isolation = NULL;
    actor->worker->is_need_known = false;
    actor->waiting_since_ms = 0;
    actor->run = (struct id){0};
    actor_set_counted(actor, false);
}

void actor_set_state(struct core *core, struct actor *actor, enum actor_state state)
{
    struct worker *worker = actor->worker;
    GQueue *pool = g_hash_table_lookup(worker->pools, actor->identity.text);
    if (actor->state == ACTOR_WARM) {
        g_queue_unlink(&worker->warm, &actor->warm_link);
        g_queue_unlink(pool, &actor->pool_link);
        if (!pool->length)
            g_hash_table_remove(worker->pools, actor->identity.text);
    } else if (state == ACTOR_WARM) {
        if (!pool)
            g_hash_table_insert(worker->pools, g_strdup(actor->identity.text),
                                pool = g_new0(GQueue, 1));
        g_queue_push_tail_link(&worker->warm, &actor->warm_link);
        g_queue_push_tail_link(pool, &actor->pool_link);
    }
    if (actor->state == ACTOR_PARKED) {
        g_hash_table_remove(core->scheduler->parked, actor->parking_key);
        g_clear_pointer(&actor->parking_key, g_free);
    }
    if (g_steal_pointer(&actor->new_lease_link.data))
        g_queue_unlink(&core->scheduler->new_leases, &actor->new_lease_link);
    worker->starting -= actor->state == ACTOR_STARTING;
    worker->starting += state == ACTOR_STARTING;
    actor->state = state;
    if (state == ACTOR_LEASED)
        actor->activation->live.waited_ms = 0;
    actor->deadline_ms = core->now.monotonic_ms + states[state].timeout_ms +
                         (state == ACTOR_LEASED ? actor->activation->agent->timeout_ms : 0);
}

bool actor_pool_defer_answer(struct core *core, const char *id, int64_t report)
{
    struct actor *actor = actor_pool_find(core, id);
    if (!actor || actor->state != ACTOR_WARM)
        return false;
    actor->unanswered_report = report;
    return true;
}

void actor_pool_forget_answer(struct core *core, const char *id, int64_t report)
{
    struct actor *actor = actor_pool_find(core, id);
    if (actor && actor->unanswered_report == report)
        actor->unanswered_report = 0;
}

static void send_deferred_answer(struct core *core, struct actor *actor)
{
    if (actor->unanswered_report)
        core_send(core, actor->id.text,
                  (struct msg){.type = MSG_PROCEED, .id = actor->unanswered_report});
    actor->unanswered_report = 0;
}

void actor_send_assignment(struct core *core, struct actor *actor, struct msg_assign assignment)
{
    const struct lease *lease = activation_held_lease(actor->activation);
    struct msg_proceed first_call;
    if (lease_has_first_call(lease)) {
        first_call = lease_call_grant(core, lease);
        assignment.first_call = &first_call;
    }
    assignment.seq = core->seq;
    core_send(core, actor->id.text,
              (struct msg){.type = MSG_ASSIGN,
                           .id = actor->unanswered_report,
                           .run = actor->activation->run->id,
                           .lease = lease->epoch,
                           .assign = assignment});
    actor->unanswered_report = 0;
    actor->ordered_ms = core->now.monotonic_ms;
}

void actor_send_order(struct core *core, struct actor *actor)
{
    const char *worker = actor->worker->id.text;
    struct id id = peer_id(actor->id.text);
    const struct lease *lease = actor->activation ? activation_held_lease(actor->activation) : NULL;
    if (actor->new_lease_link.data)
        return;
    actor->ordered_ms = core->now.monotonic_ms;
    send_deferred_answer(core, actor);
    if (actor->state == ACTOR_STARTING)
        core_send(core, worker,
                  (struct msg){.type = MSG_SPAWN,
                               .spawn = {id.text, *actor->copy.text ? actor->copy.text : NULL}});
    if (actor->state == ACTOR_KILLING)
        core_send(core, worker, (struct msg){.type = MSG_KILL, .kill = {id.text}});
    if (actor->state == ACTOR_LEAVING)
        core_send(core, actor->id.text, (struct msg){.type = MSG_DISMISS});
    if (!lease || actor->state == ACTOR_KILLING)
        return;
    if (!lease->last_report) {
        g_autoptr(Arena) arena = arena_create();
        actor_send_assignment(core, actor, assignment_of(lease, arena));
    }
    if (actor->state == ACTOR_HALTING)
        core_send(core, actor->id.text,
                  (struct msg){
                      .type = MSG_HALT, .run = actor->activation->run->id, .lease = lease->epoch});
}

void actor_dismiss(struct core *core, struct actor *actor)
{
    actor_set_state(core, actor, ACTOR_LEAVING);
    actor_send_order(core, actor);
}

/* Caller frees. */
static char *parking_key_for(const struct activation *activation)
{
    return g_strconcat(activation->run->id, activation->key, NULL);
}

struct actor *actor_pool_parked_for(const struct core *core, const struct activation *activation)
{
    if (!g_hash_table_size(core->scheduler->parked))
        return NULL;
    g_autofree char *key = parking_key_for(activation);
    return g_hash_table_lookup(core->scheduler->parked, key);
}

void actor_pool_unpark(struct core *core, const struct activation *activation)
{
    struct actor *actor = actor_pool_parked_for(core, activation);
    if (!actor)
        return;
    actor->delayed_run = activation->run;
    actor->delayed_run->live.leaving_actors++;
    run_mark_changed(core, actor->delayed_run);
    actor_dismiss(core, actor);
}

void actor_pool_park(struct core *core, struct actor *actor, const struct activation *activation)
{
    actor_pool_unpark(core, activation);
    actor_set_state(core, actor, ACTOR_PARKED);
    actor->parking_key = parking_key_for(activation);
    g_strlcpy(actor->run.text, activation->run->id, sizeof actor->run.text);
    g_hash_table_insert(core->scheduler->parked, actor->parking_key, actor);
}

bool actor_pool_has_parked(const struct core *core, const struct worker *worker)
{
    EACH_VALUE (const struct actor, actor, core->scheduler->parked)
        if (actor->worker == worker)
            return true;
    return false;
}

struct actor *actor_pool_idle_for(const struct core *core, const struct worker *worker,
                                  const struct activation *activation)
{
    struct sha256_text identity = identity_for(activation, worker);
    struct actor *parked = actor_pool_parked_for(core, activation);
    if (parked && parked->worker == worker && g_str_equal(parked->identity.text, identity.text))
        return parked;
    GQueue *pool = activation->job ? NULL : g_hash_table_lookup(worker->pools, identity.text);
    /* The most recently used, so that the spare ones reach their timeout. */
    return pool ? g_queue_peek_tail(pool) : NULL;
}

bool actor_pool_make_room(struct core *core, struct worker *worker)
{
    bool is_full = g_hash_table_size(core->scheduler->actors) >= core->settings.actors_max;
    bool is_crowded =
        worker->actor_count >= MAX(worker->busy_peak * ACTORS_PER_SLOT, ACTORS_PER_WORKER_LEAST);
    if ((is_full || is_crowded) && worker->warm.length) {
        actor_dismiss(core, g_queue_peek_head(&worker->warm));
        return true;
    }
    /* A turn that is waiting comes before a parked actor, which may never be wanted again. */
    GHashTableIter parked = each_start(core->scheduler->parked);
    if (is_full && g_hash_table_size(core->scheduler->parked))
        actor_dismiss(core, each_next(&parked));
    return !is_full;
}

/* Those in the copy of that name; or with an empty name, those in none. */
static void dismiss_warm(struct core *core, struct worker *worker, const char *copy)
{
    for (GList *link = worker->warm.head, *next; link; link = next) {
        struct actor *actor = link->data;
        next = link->next;
        if (g_str_equal(actor->copy.text, copy))
            actor_dismiss(core, actor);
    }
}

void actor_pool_cool_down(struct core *core, const struct run *run)
{
    struct worker *worker = workers_find(core, run->worker);
    if (worker && !worker->busy)
        dismiss_warm(core, worker, "");
}

void actor_pool_close_copy(struct core *core, const struct run *run,
                           const struct isolation *isolation)
{
    struct worker *worker = isolation->worker ? workers_find(core, isolation->worker) : NULL;
    if (worker)
        dismiss_warm(core, worker, isolation_copy_name(run, isolation, isolation->worker).text);
}

/* A warm actor keeps its copy in being, and with it the ignored files that no patch has. */
static bool should_keep_copy(const struct core *core, const struct actor *actor)
{
    const struct run *run = g_hash_table_lookup(core->runs.by_id, actor->copy_run.text);
    return run && !run->lifecycle.stopped &&
           (run->live.working || core->now.monotonic_ms < actor->deadline_ms + WAITING_COPY_MS);
}

static bool is_overdue(const struct core *core, const struct actor *actor)
{
    int64_t extra_ms = actor->state == ACTOR_LEASED ? actor->activation->live.waited_ms : 0;
    return !actor->waiting_since_ms && core->now.monotonic_ms >= actor->deadline_ms + extra_ms;
}

/* An actor that was given its first call is silent for as long as that takes. If its assignment was
 * lost, it says hello. */
static bool needs_reminder(const struct core *core, const struct actor *actor)
{
    const struct lease *lease =
        actor->state == ACTOR_LEASED ? activation_held_lease(actor->activation) : NULL;
    return core->now.monotonic_ms - actor->ordered_ms >= REMIND_MS &&
           !(lease && lease_has_first_call(lease));
}

void actor_pool_tick(struct core *core, GPtrArray *stuck)
{
    EACH_VALUE (struct actor, actor, core->scheduler->actors) {
        if (actor->state == ACTOR_WARM)
            send_deferred_answer(core, actor);
        if (actor->state == ACTOR_WARM && *actor->copy.text) {
            if (!should_keep_copy(core, actor))
                actor_dismiss(core, actor);
        } else if (!is_overdue(core, actor)) {
            if (needs_reminder(core, actor))
                actor_send_order(core, actor);
        } else if (actor->state == ACTOR_WARM) {
            actor_dismiss(core, actor);
        } else if (actor->is_external) {
            g_ptr_array_add(stuck, actor);
        } else {
            actor->kill_reason = states[actor->state].kill_reason;
            actor_set_state(core, actor, ACTOR_KILLING);
            actor_send_order(core, actor);
        }
    }
}
