#include "broker/core/actors.h"

#include "broker/core/placement.h"
#include "broker/core/runs.h"
#include "broker/core/transcript.h"
#include "common/pipeline/builtin_tools.h"
#include "common/pipeline/pipeline.h"

/* An order that has shown no effect is sent again this often. */
#define REMIND_MS 1000
/* An actor enforces its own time limit. This long after, it is taken to be stuck. */
#define OVERRUN_MS 10000
#define NEVER_MS (INT64_MAX / 2)

static const struct {
    int64_t timeout_ms;
    const char *fate;
} states[] = {
    [ACTOR_STARTING] = {60000, "was killed because it did not start"},
    [ACTOR_LEASED] = {OVERRUN_MS, "was killed because it overran its time limit"},
    [ACTOR_HALTING] = {5000, "was killed because it did not stop when told to"},
    [ACTOR_WARM] = {60000},
    [ACTOR_PARKED] = {NEVER_MS},
    [ACTOR_LEAVING] = {5000},
    [ACTOR_DOOMED] = {NEVER_MS},
};

char *actor_identity_for(const struct activation *activation)
{
    const struct record_run_started *submission = activation->run->submission;
    g_autoptr(GString) packed = g_string_new(submission->workspace);
    shape_pack(packed, &(struct part){agent_shape(), activation->agent}, 1);
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)packed->str, packed->len);
}

struct actor *actors_add(struct core *core, struct worker *worker, const char *id,
                         const struct activation *activation)
{
    struct actor *actor = g_new(struct actor, 1);
    *actor = (struct actor){.worker = worker,
                            .state = ACTOR_STARTING,
                            .identity = actor_identity_for(activation),
                            .agent_name = g_strdup(activation->agent->name),
                            .kind = activation->lease_kind == LEASE_TURN
                                        ? agent_kind(activation->agent)
                                        : lease_kind_names[activation->lease_kind],
                            .warm_link.data = actor,
                            .pool_link.data = actor};
    actor->id = peer_of(id);
    actor->is_resident = g_str_equal(id, worker->id.text);
    g_hash_table_insert(core->actors, actor->id.text, actor);
    worker->actor_count++;
    worker->starting++;
    return actor;
}

void actors_remove(struct core *core, struct actor *actor)
{
    actor_unoccupy(actor);
    actor_set_state(core, actor, ACTOR_DOOMED);
    if (actor->delays) {
        actor->delays->leaving--;
        runs_set_changed(core, actor->delays);
    }
    actor->worker->actor_count--;
    g_hash_table_remove(core->actors, actor->id.text);
}

void actor_destroy(struct actor *actor)
{
    g_free(actor->identity);
    g_free(actor->agent_name);
    g_free(actor->parking);
    g_free(actor);
}

void actor_count(struct actor *actor, bool counts)
{
    if (actor->counted)
        --*actor->counted;
    actor->counted = NULL;
    if (!counts)
        return;
    actor->counted = actor->activation->job ? &actor->worker->jobs : &actor->worker->busy;
    ++*actor->counted;
}

void actor_occupy(struct actor *actor, struct activation *activation)
{
    actor->activation = activation;
    actor->keeps = false;
    g_strlcpy(actor->run.text, activation->run->id, sizeof actor->run.text);
    activation->actor = actor;
    actor_count(actor, true);
}

void actor_unoccupy(struct actor *actor)
{
    if (actor->activation)
        actor->activation->actor = NULL;
    actor->activation = NULL;
    actor->worker->is_judged = false;
    actor->waiting_ms = 0;
    actor->run = (struct id){0};
    actor_count(actor, false);
}

void actor_set_state(struct core *core, struct actor *actor, enum actor_state state)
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
    if (actor->state == ACTOR_PARKED) {
        g_hash_table_remove(core->parked, actor->parking);
        g_clear_pointer(&actor->parking, g_free);
    }
    worker->starting -= actor->state == ACTOR_STARTING;
    worker->starting += state == ACTOR_STARTING;
    actor->state = state;
    actor->deadline_ms = core->now.monotonic_ms + states[state].timeout_ms +
                         (state == ACTOR_LEASED ? actor->activation->agent->timeout_ms : 0);
}

void actor_dismiss(struct core *core, struct actor *actor)
{
    actor_set_state(core, actor, ACTOR_LEAVING);
    actor_tell(core, actor);
}

static bool may_take_more_turns(const struct activation *activation)
{
    const struct agent *agent = activation->agent;
    EACH (tool, agent->tools)
        if (tool_has_trait(tool, TOOL_WAKES_AGENT))
            return true;
    return agent->approve || activation_outlives_failure(activation);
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
                           .assign = {.lease_kind = activation->lease_kind,
                                      .turn = lease->turn->id,
                                      .agent = activation->agent,
                                      .workspace = run->submission->workspace,
                                      .protected = run->pipeline->protected,
                                      .secret_env = run->pipeline->secret_env,
                                      .lasting = may_take_more_turns(activation),
                                      .session_id = activation->session_id,
                                      .events = {&activation->event, activation->event.size > 0},
                                      .recalled = lease->turn->recalled,
                                      .page = &page}});
}

void actor_tell(struct core *core, struct actor *actor)
{
    const char *worker = actor->worker->id.text;
    struct id id = peer_id(actor->id.text);
    const struct lease *lease = actor->activation ? activation_held_lease(actor->activation) : NULL;
    actor->told_ms = core->now.monotonic_ms;
    if (actor->state == ACTOR_STARTING)
        core_send(core, worker, (struct msg){.type = MSG_SPAWN, .spawn = {id.text}});
    if (actor->state == ACTOR_DOOMED)
        core_send(core, worker, (struct msg){.type = MSG_KILL, .kill = {id.text}});
    if (actor->state == ACTOR_LEAVING)
        core_send(core, actor->id.text, (struct msg){.type = MSG_DISMISS});
    if (!lease || actor->state == ACTOR_DOOMED)
        return;
    if (!lease->last_report)
        send_assignment(core, lease);
    if (actor->state == ACTOR_HALTING)
        core_send(core, actor->id.text,
                  (struct msg){
                      .type = MSG_HALT, .run = actor->activation->run->id, .lease = lease->epoch});
}

void actors_tick(struct core *core)
{
    /* By id, since what befalls one can end others. */
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(struct peer));
    EACH_VALUE (const struct actor, actor, core->actors)
        if (core->now.monotonic_ms >= MIN(actor->deadline_ms, actor->told_ms + REMIND_MS))
            g_array_append_val(ids, actor->id);
    for (guint i = 0; i < ids->len; i++) {
        struct actor *actor =
            g_hash_table_lookup(core->actors, g_array_index(ids, struct peer, i).text);
        if (!actor)
            continue;
        bool overdue = !actor->waiting_ms && core->now.monotonic_ms >= actor->deadline_ms;
        if (overdue && actor->state == ACTOR_WARM) {
            actor_dismiss(core, actor);
        } else if (overdue && actor->is_resident) {
            placement_bury(core, actor, "was given up, since it did not stop in time");
        } else if (overdue) {
            actor->fate = states[actor->state].fate;
            actor_set_state(core, actor, ACTOR_DOOMED);
            actor_tell(core, actor);
        } else if (core->now.monotonic_ms - actor->told_ms >= REMIND_MS) {
            actor_tell(core, actor);
        }
    }
}
