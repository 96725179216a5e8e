/* core.c - the core's life cycle, its effects, and which message goes where. */
#include "broker/core/state.h"

#include <string.h>

#include "broker/core/admission.h"
#include "broker/core/advance.h"
#include "broker/core/approvals.h"
#include "broker/core/budgets.h"
#include "broker/core/conversations.h"
#include "broker/core/errands.h"
#include "broker/core/lines.h"
#include "broker/core/placement.h"
#include "broker/core/receipts.h"
#include "broker/core/reports.h"
#include "broker/core/requests.h"
#include "broker/core/runs.h"
#include "broker/core/throttles.h"
#include "broker/core/waiters.h"

static GHashTable *table_by_name(GDestroyNotify destroy)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, destroy);
}

struct core *core_create(const struct core_settings *settings, const struct effects *effects,
                         struct moment now)
{
    const guint32 seed[] = {(guint32)settings->seed, (guint32)(settings->seed >> 32)};
    struct core *core = g_new(struct core, 1);
    *core = (struct core){.settings = *settings,
                          .effects = *effects,
                          .now = now,
                          .seq = settings->last_seq,
                          .random = g_rand_new_with_seed_array(seed, G_N_ELEMENTS(seed)),
                          .runs = table_by_name((GDestroyNotify)run_destroy),
                          .touched = table_by_name(NULL),
                          .workers = table_by_name((GDestroyNotify)worker_destroy),
                          .actors = table_by_name((GDestroyNotify)actor_destroy),
                          .lines = table_by_name((GDestroyNotify)line_destroy),
                          .parked = table_by_name(NULL),
                          .budgets = table_by_name(g_free),
                          .throttles = table_by_name(g_free),
                          .asks_due_ms = INT64_MAX};
    return core;
}

void core_destroy(struct core *core)
{
    if (!core)
        return;
    admission_clear(core);
    GHashTable *tables[] = {core->lines,   core->parked,    core->actors,  core->workers,
                            core->budgets, core->throttles, core->touched, core->runs};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    g_queue_clear_full(&core->due, g_free);
    g_rand_free(core->random);
    g_free(core);
}

void core_set_time(struct core *core, struct moment now)
{
    core->now = now;
}

void core_set_watched(struct core *core, bool watched)
{
    if (watched && !core->watched)
        EACH_VALUE (const struct actor, actor, core->actors)
            if (actor->state == ACTOR_LEASED)
                core_send(core, actor->id.text, (struct msg){.type = MSG_NUDGE});
    core->watched = watched;
}

int64_t core_emit(struct core *core, struct run *run, struct record record)
{
    record.seq = ++core->seq;
    record.run_seq = run->run_seq + 1;
    record.time = core->now.wall_ms;
    record.run = run->id;
    record.origin = core->origin;
    core->origin = 0;
    struct error err;
    if (run_apply(run, &record, &err) < 0)
        g_error("%s", err.text);
    core->effects.record(core->effects.context, run->number, &record);
    runs_set_changed(core, run);
    return record.run_seq;
}

int64_t core_emit_for(struct core *core, const struct activation *activation, struct record record)
{
    record.agent = activation->agent->name;
    record.activation = activation->key;
    return core_emit(core, activation->run, record);
}

int64_t core_emit_on(struct core *core, const struct lease *lease, int64_t report,
                     struct record record)
{
    const struct activation *activation = lease->turn->activation;
    record.agent = activation->agent->name;
    record.pid = record.pid ? record.pid : lease->pid;
    record.turn = lease->turn->id;
    record.lease = lease->epoch;
    record.report = report;
    return core_emit(core, activation->run, record);
}

void core_send(struct core *core, const char *peer, struct msg msg)
{
    core->effects.send(core->effects.context, peer, &msg);
}

void core_answer(struct core *core, const char *peer, const struct msg *request, struct msg answer)
{
    answer.id = request->id;
    core_send(core, peer, answer);
}

struct id core_new_id(struct core *core)
{
    uint64_t bits = g_rand_int(core->random);
    return id_from_bits(bits << 32 | g_rand_int(core->random));
}

void core_put_fact(struct core *core, const char *kind, const char *name, const struct run *run,
                   const struct shape *shape, const void *value)
{
    /* The slash keeps one name from being the start of another. */
    g_autofree char *full = g_strconcat(kind, name, "/", NULL);
    g_autoptr(GString) packed = g_string_new(NULL);
    if (value)
        shape_pack(packed, &(struct part){shape, value}, 1);
    core->effects.put(core->effects.context, full, run ? run->number : 0, bytes_of(packed));
}

struct fact_reading {
    const struct shape *shape;
    void *value;
    struct arena *arena;
    bool found;
};

static bool read_fact(void *context, struct bytes packed)
{
    struct fact_reading *reading = context;
    struct error unused;
    reading->found =
        shape_unpack(packed, reading->shape, reading->value, reading->arena, &unused) == 0;
    return false;
}

bool core_get_fact(struct core *core, const char *kind, const char *name, const struct shape *shape,
                   void *value, struct arena *arena)
{
    g_autofree char *full = g_strconcat(kind, name, "/", NULL);
    struct fact_reading reading = {shape, value, arena, false};
    core->effects.read_facts(core->effects.context, &(struct fact_query){full}, read_fact,
                             &reading);
    return reading.found;
}

static const struct route {
    handler *handle;
    run_handler *change_run;
    change_handler *change;
} routes[MSG_TYPE_COUNT] = {
    [MSG_SUBMIT] = {.change = on_submit},
    [MSG_RESUME] = {NULL, on_resume},
    [MSG_INTERRUPT] = {NULL, on_interrupt},
    [MSG_CANCEL] = {NULL, on_cancel},
    [MSG_ANSWER] = {NULL, on_answer},
    [MSG_PROMPT] = {NULL, on_prompt},
    [MSG_CLEAR] = {NULL, on_clear},
    [MSG_CLOSE] = {NULL, on_close},
    [MSG_SHOW] = {on_show},
    [MSG_RECALL] = {on_recall},
    [MSG_STOP] = {.change = on_stop},
    [MSG_BUDGET_SET] = {.change = on_budget_set},
    [MSG_BUDGET_RESET] = {.change = on_budget_reset},
    [MSG_BUDGET_SHOW] = {on_budget_show},
    [MSG_HEARTBEAT] = {on_heartbeat},
    [MSG_FAREWELL] = {on_farewell},
    [MSG_EXITED] = {on_exited},
    [MSG_HELLO] = {on_hello},
    [MSG_FETCH] = {on_fetch},
    [MSG_REPORT] = {on_report},
    [MSG_INSPECT] = {on_inspect},
    [MSG_PROGRESS] = {on_progress},
    [MSG_DELTA] = {on_delta},
};

static int change_run(struct core *core, const struct msg *msg, struct change_result *result,
                      struct error *err)
{
    struct run *run = runs_named(core, msg, err);
    if (!run || routes[msg->type].change_run(core, run, msg, &result->code, err) < 0)
        return -1;
    run_advance(core, run);
    result->run = run->id;
    return 0;
}

/* The number by which an event names the request that caused it. */
static int64_t origin_of(const struct receipt *receipt)
{
    uint64_t bits = g_ascii_strtoull(peer_id(receipt->name.text).text, NULL, 16);
    return (int64_t)(bits % SHAPE_INT_MAX);
}

static void change_once(struct core *core, const char *peer, const struct msg *msg,
                        change_handler *change)
{
    g_autoptr(Arena) arena = arena_create();
    struct receipt receipt = receipt_for(peer, msg);
    struct change_result result = {0};
    struct msg answer;
    struct error err;
    if (!receipt_find(core, &receipt, &answer, arena)) {
        core->origin = origin_of(&receipt);
        if (change(core, msg, &result, &err) == 0)
            answer = (struct msg){.type = MSG_OK, .run = result.run};
        else
            answer = (struct msg){.type = MSG_REFUSED, .refused = {err.text, result.code}};
        core->origin = 0;
        receipt_store(core, &receipt, &answer);
    }
    core_answer(core, peer, msg, answer);
}

void core_receive(struct core *core, const char *peer, const struct msg *msg)
{
    const struct route *route = &routes[msg->type];
    struct error err;
    int status = 0;
    core->sender = peer;
    if (route->change_run || route->change)
        change_once(core, peer, msg, route->change_run ? change_run : route->change);
    else if (route->handle)
        status = route->handle(core, peer, msg, &err);
    else
        status = error_set(&err, "the broker takes no %s message", msg_type_names[msg->type]);
    if (status < 0)
        core_answer(core, peer, msg, (struct msg){.type = MSG_REFUSED, .refused = {err.text}});
}

void core_tick(struct core *core)
{
    workers_tick(core);
    actors_tick(core);
    runs_tick(core);
    if (!core->asks.length) {
        budgets_forget_unused(core);
        throttles_forget_unused(core);
    }
}

int64_t core_due_ms(const struct core *core)
{
    return core->asks_due_ms;
}

void core_flush(struct core *core)
{
    admission_flush(core);
    placement_flush(core);
    budgets_flush(core);
    runs_flush(core);
    workers_flush(core);
}

void core_stop(struct core *core)
{
    if (core->stopping)
        return;
    core->stopping = true;
    core->stopping_ms = core->now.monotonic_ms;
    core->effects.announce(core->effects.context, &(struct msg){.type = MSG_STOPPING});
    EACH_VALUE (struct run, run, core->runs)
        if (run->working || run->in_line || run->held[LEASE_TURN] || run->held[LEASE_JOB])
            run_pause(core, run, PAUSE_INTERRUPTED);
}

bool core_has_stopped(const struct core *core)
{
    return core->stopping && !core_summary(core).runs && !g_hash_table_size(core->workers);
}

struct msg_summary core_summary(const struct core *core)
{
    return (struct msg_summary){.seq = core->seq,
                                .runs = g_hash_table_size(core->runs) - core->resting.length,
                                .workers = g_hash_table_size(core->workers),
                                .actors = g_hash_table_size(core->actors)};
}

int64_t core_busy_slots(const struct core *core)
{
    int64_t count = 0;
    EACH_VALUE (const struct worker, worker, core->workers)
        count += (int64_t)worker->busy;
    return count;
}
