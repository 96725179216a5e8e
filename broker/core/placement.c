#include "broker/core/placement.h"

#include "broker/core/advance.h"
#include "broker/core/calls.h"
#include "broker/core/transcript.h"
#include "common/pipeline.h"

/* An order that has shown no effect is sent again this often. */
#define REMIND_MS 1000
#define START_TIMEOUT_MS 60000
#define HALT_TIMEOUT_MS 5000
/* An actor enforces its own time limit. This long after, it is taken to be stuck. */
#define OVERRUN_MS 10000
#define WARM_TIMEOUT_MS 60000
/* Room for each slot to keep a few participants warm, and for one slot to keep many. */
#define ACTORS_PER_SLOT 4
#define ACTORS_LEAST_ROOM 32

void actor_destroy(struct actor *actor)
{
    g_free(actor->identity);
    g_free(actor->agent_name);
    g_free(actor);
}

static char *identity_of(const struct activation *activation)
{
    const struct record_run_started *submission = activation->run->submission;
    g_autoptr(GString) packed = g_string_new(submission->workspace);
    shape_pack(packed, &(struct part){agent_shape(), activation->agent}, 1);
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)packed->str, packed->len);
}

static struct actor *add_actor(struct core *core, struct worker *worker, const char *id,
                               const struct activation *activation)
{
    struct actor *actor = g_new(struct actor, 1);
    *actor = (struct actor){.worker = worker,
                            .identity = identity_of(activation),
                            .agent_name = g_strdup(activation->agent->name),
                            .kind = agent_kind(activation->agent),
                            .warm_link.data = actor,
                            .pool_link.data = actor};
    g_strlcpy(actor->id.text, id, sizeof actor->id.text);
    g_hash_table_insert(core->actors, actor->id.text, actor);
    worker->actor_count++;
    return actor;
}

static void occupy(struct actor *actor, struct activation *activation)
{
    actor->activation = activation;
    activation->actor = actor;
    actor->worker->busy++;
}

static void unoccupy(struct actor *actor)
{
    if (!actor->activation)
        return;
    actor->activation->actor = NULL;
    actor->activation = NULL;
    actor->worker->busy--;
}

static void set_state(struct core *core, struct actor *actor, enum actor_state state,
                      int64_t timeout_ms)
{
    struct worker *worker = actor->worker;
    GQueue *pool = g_hash_table_lookup(worker->pools, actor->identity);
    if (actor->state == ACTOR_WARM) {
        g_queue_unlink(&worker->warm, &actor->warm_link);
        g_queue_unlink(pool, &actor->pool_link);
        if (!pool->length)
            g_hash_table_remove(worker->pools, actor->identity);
    } else if (state == ACTOR_WARM) {
        if (!pool)
            g_hash_table_insert(worker->pools, g_strdup(actor->identity), pool = g_new0(GQueue, 1));
        g_queue_push_tail_link(&worker->warm, &actor->warm_link);
        g_queue_push_tail_link(pool, &actor->pool_link);
    }
    actor->state = state;
    actor->deadline_ms = core->now.monotonic_ms + timeout_ms;
}

static void remove_actor(struct core *core, struct actor *actor)
{
    unoccupy(actor);
    set_state(core, actor, ACTOR_DOOMED, 0);
    actor->worker->actor_count--;
    g_hash_table_remove(core->actors, actor->id.text);
}

static void dismiss(struct core *core, struct actor *actor)
{
    core_send(core, actor->id.text, (struct msg){.type = MSG_DISMISS});
    remove_actor(core, actor);
}

static void send_assignment(struct core *core, const struct lease *lease)
{
    const struct activation *activation = lease->turn->activation;
    const struct run *run = activation->run;
    g_autoptr(Arena) arena = arena_create();
    struct msg_page page = transcript_page(lease->turn, 0, arena);
    core_send(core, lease->actor,
              (struct msg){.type = MSG_ASSIGN,
                           .run = run->id,
                           .lease = lease->epoch,
                           .assign = {.turn = lease->turn->id,
                                      .agent = activation->agent,
                                      .workspace = run->submission->workspace,
                                      .protected = run->pipeline->protected,
                                      .secret_env = run->pipeline->secret_env,
                                      .page = &page}});
}

/* Sends whatever order the actor's state is waiting on. Every order can be repeated. */
static void tell(struct core *core, struct actor *actor)
{
    const char *worker = actor->worker->id.text;
    const struct lease *lease = actor->activation ? activation_held_lease(actor->activation) : NULL;
    actor->told_ms = core->now.monotonic_ms;
    if (actor->state == ACTOR_STARTING)
        core_send(core, worker, (struct msg){.type = MSG_SPAWN, .spawn = {actor->id.text}});
    if (actor->state == ACTOR_DOOMED)
        core_send(core, worker, (struct msg){.type = MSG_KILL, .kill = {actor->id.text}});
    if (!lease || actor->state == ACTOR_DOOMED)
        return;
    if (!lease->last_report)
        send_assignment(core, lease);
    if (actor->state == ACTOR_HALTING)
        core_send(core, actor->id.text,
                  (struct msg){
                      .type = MSG_HALT, .run = actor->activation->run->id, .lease = lease->epoch});
}

static void set_leased(struct core *core, struct actor *actor)
{
    set_state(core, actor, ACTOR_LEASED, actor->activation->agent->timeout_ms + OVERRUN_MS);
}

static void give_lease(struct core *core, struct actor *actor)
{
    struct activation *activation = actor->activation;
    const struct turn *turn = activation_open_turn(activation);
    if (turn)
        core_emit_on(core, turn->lease, 0,
                     (struct record){.type = RECORD_TURN_RESUMED,
                                     .pid = actor->pid,
                                     .turn_resumed = {actor->id.text}});
    else
        core_emit(core, activation->run,
                  (struct record){
                      .type = RECORD_TURN_STARTED,
                      .agent = activation->agent->name,
                      .pid = actor->pid,
                      .turn_started = {activation->key, activation->input->id, actor->id.text}});
    set_leased(core, actor);
    tell(core, actor);
}

static bool make_room(struct core *core, struct worker *worker)
{
    if (worker->actor_count < MAX(worker->slots * ACTORS_PER_SLOT, ACTORS_LEAST_ROOM) &&
        g_hash_table_size(core->actors) < core->settings.actors_max)
        return true;
    if (!worker->warm.length)
        return false;
    dismiss(core, g_queue_peek_head(&worker->warm));
    return true;
}

static bool place(struct core *core, struct worker *worker, struct activation *activation)
{
    g_autofree char *identity = identity_of(activation);
    GQueue *pool = g_hash_table_lookup(worker->pools, identity);
    if (pool) {
        /* The most recently used, so that the spare ones reach their timeout. */
        occupy(g_queue_peek_tail(pool), activation);
        give_lease(core, activation->actor);
        return true;
    }
    if (!make_room(core, worker))
        return false;
    uint64_t bits = g_rand_int(core->random);
    struct id id = id_from_bits(bits << 32 | g_rand_int(core->random));
    occupy(add_actor(core, worker, id.text, activation), activation);
    set_state(core, activation->actor, ACTOR_STARTING, START_TIMEOUT_MS);
    tell(core, activation->actor);
    return true;
}

void placement_flush(struct core *core)
{
    EACH_VALUE (struct worker, worker, core->workers) {
        while (worker->waiting.length && worker->busy < worker->slots &&
               place(core, worker, g_queue_peek_head(&worker->waiting))) {
            struct activation *placed = g_queue_pop_head(&worker->waiting);
            placed->queued = NULL;
        }
    }
}

void placement_request(struct core *core, struct activation *activation,
                       const struct utterance *input)
{
    if (activation->queued || activation->actor)
        return;
    struct worker *worker = workers_expect(core, activation->run->worker);
    g_queue_push_tail(&worker->waiting, activation);
    activation->queued = worker->waiting.tail;
    activation->input = input;
}

void placement_withdraw(struct core *core, struct run *run)
{
    EACH_VALUE (struct activation, activation, run->activations) {
        struct actor *actor = activation->actor;
        if (!activation_held_lease(activation)) {
            placement_vacate(core, activation);
        } else if (actor && actor->state == ACTOR_LEASED) {
            set_state(core, actor, ACTOR_HALTING, HALT_TIMEOUT_MS);
            tell(core, actor);
        }
    }
}

void placement_vacate(struct core *core, struct activation *activation)
{
    struct actor *actor = activation->actor;
    if (activation->queued)
        g_queue_delete_link(&workers_expect(core, activation->run->worker)->waiting,
                            g_steal_pointer(&activation->queued));
    if (!actor)
        return;
    unoccupy(actor);
    if (actor->state == ACTOR_LEASED || actor->state == ACTOR_HALTING)
        set_state(core, actor, ACTOR_WARM, WARM_TIMEOUT_MS);
}

void placement_adopt(struct core *core, struct run *run)
{
    EACH_VALUE (struct activation, activation, run->activations) {
        const struct lease *lease = activation_held_lease(activation);
        if (!lease)
            continue;
        occupy(add_actor(core, workers_expect(core, run->worker), lease->actor, activation),
               activation);
        activation->actor->pid = lease->pid;
        set_leased(core, activation->actor);
    }
}

void placement_evict(struct core *core, struct worker *worker, const char *cause)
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
        remove_actor(core, actor);
    }
}

int on_hello(struct core *core, const char *peer, const struct msg *msg, UNUSED struct error *err)
{
    struct actor *actor = g_hash_table_lookup(core->actors, peer);
    if (!actor) {
        core_send(core, peer, (struct msg){.type = MSG_DISMISS});
    } else if (actor->state == ACTOR_STARTING) {
        actor->pid = msg->hello.pid;
        if (actor->activation)
            give_lease(core, actor);
        else
            set_state(core, actor, ACTOR_WARM, WARM_TIMEOUT_MS);
    } else {
        tell(core, actor);
    }
    return 0;
}

static void record_death(struct core *core, const struct actor *actor, const char *cause)
{
    const struct activation *activation = actor->activation;
    struct lease *lease = activation_held_lease(activation);
    struct record death = {.type = RECORD_ACTOR_DIED,
                           .agent = activation->agent->name,
                           .actor_died = {activation->key, cause}};
    if (lease) {
        calls_give_up(core, lease, "its actor died");
        core_emit_on(core, lease, 0, death);
    } else {
        core_emit(core, activation->run, death);
    }
}

int on_exited(struct core *core, const char *peer, const struct msg *msg, UNUSED struct error *err)
{
    struct actor *actor = g_hash_table_lookup(core->actors, msg->exited.actor);
    core_answer(core, peer, msg, (struct msg){.type = MSG_OK});
    if (!actor || actor->worker != g_hash_table_lookup(core->workers, peer))
        return 0;
    struct activation *activation = actor->activation;
    if (activation)
        record_death(core, actor, actor->fate ? actor->fate : msg->exited.cause);
    remove_actor(core, actor);
    if (activation)
        run_advance(core, activation->run);
    return 0;
}

void placement_tick(struct core *core)
{
    static const char *const fates[] = {
        [ACTOR_STARTING] = "was killed because it did not start",
        [ACTOR_LEASED] = "was killed because it overran its time limit",
        [ACTOR_HALTING] = "was killed because it did not stop when told to"};
    g_autoptr(GList) actors = g_hash_table_get_values(core->actors);
    for (GList *link = actors; link; link = link->next) {
        struct actor *actor = link->data;
        bool overdue = actor->state != ACTOR_DOOMED && core->now.monotonic_ms >= actor->deadline_ms;
        if (overdue && actor->state == ACTOR_WARM) {
            dismiss(core, actor);
        } else if (overdue) {
            actor->fate = fates[actor->state];
            set_state(core, actor, ACTOR_DOOMED, 0);
            tell(core, actor);
        } else if (core->now.monotonic_ms - actor->told_ms >= REMIND_MS) {
            tell(core, actor);
        }
    }
}
