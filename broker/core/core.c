/* core.c - the core's life cycle, its table of runs, and who may send what. */
#include "broker/core/state.h"

#include "broker/core/advance.h"
#include "broker/core/placement.h"
#include "broker/core/reports.h"
#include "broker/core/requests.h"
#include "broker/core/result.h"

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
                          .actors = table_by_name((GDestroyNotify)actor_destroy)};
    return core;
}

void core_destroy(struct core *core)
{
    if (!core)
        return;
    g_hash_table_unref(core->actors);
    g_hash_table_unref(core->workers);
    g_hash_table_unref(core->touched);
    g_hash_table_unref(core->runs);
    g_rand_free(core->random);
    g_free(core);
}

void core_set_time(struct core *core, struct moment now)
{
    core->now = now;
}

static void touch(struct core *core, struct run *run)
{
    g_hash_table_insert(core->touched, (char *)run->id, run);
}

static void keep(struct core *core, struct run *run)
{
    g_hash_table_insert(core->runs, (char *)run->id, run);
    touch(core, run);
}

int core_replay(struct core *core, const struct record *record, struct error *err)
{
    if (!core->loading)
        core->loading = run_create(record->run);
    return run_apply(core->loading, record, err);
}

int core_find_run(struct core *core, const char *id, const char *key, struct run **run,
                  struct error *err)
{
    *run = id ? g_hash_table_lookup(core->runs, id) : NULL;
    if (*run)
        return 0;
    int status = core->effects.load(core->effects.context, id, key, err);
    struct run *loaded = g_steal_pointer(&core->loading);
    if (status == 0 && loaded) {
        /* A key can lead to a run that is in memory already. */
        *run = g_hash_table_lookup(core->runs, loaded->id);
        if (!*run) {
            keep(core, loaded);
            *run = g_steal_pointer(&loaded);
        }
    }
    run_destroy(loaded);
    return status;
}

struct run *core_named_run(struct core *core, const struct msg *msg, struct error *err)
{
    struct run *run = NULL;
    if (!msg->run)
        error_set(err, "%s names no run", msg_type_names[msg->type]);
    else if (core_find_run(core, msg->run, NULL, &run, err) == 0 && !run)
        error_set(err, "there is no run %s", msg->run);
    return run;
}

int core_recover(struct core *core, const char *run_id, struct error *err)
{
    struct run *run = core_named_run(core, &(struct msg){.run = run_id}, err);
    if (!run)
        return -1;
    placement_adopt(core, run);
    run_advance(core, run);
    return 0;
}

static void write_index(struct core *core, struct run *run)
{
    g_autoptr(Arena) arena = arena_create();
    struct run_row row = result_row(run, arena);
    core->effects.index(core->effects.context, &row, run->submission->key);
    run->changed = false;
}

struct run *core_start_run(struct core *core, const char *id,
                           const struct record_run_started *submission)
{
    struct run *run = run_create(id);
    keep(core, run);
    core_emit(core, run, (struct record){.type = RECORD_RUN_STARTED, .run_started = *submission});
    /* The next message may look for this key. */
    if (submission->key)
        write_index(core, run);
    return run;
}

int64_t core_emit(struct core *core, struct run *run, struct record record)
{
    record.seq = ++core->seq;
    record.run_seq = run->run_seq + 1;
    record.time = core->now.wall_ms;
    record.run = run->id;
    struct error err;
    if (run_apply(run, &record, &err) < 0)
        g_error("%s", err.text);
    core->effects.record(core->effects.context, run->number, &record);
    run->changed = true;
    touch(core, run);
    return record.run_seq;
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

static handler *const handlers[MSG_TYPE_COUNT] = {
    [MSG_SUBMIT] = on_submit, [MSG_RESUME] = on_resume,       [MSG_INTERRUPT] = on_interrupt,
    [MSG_CANCEL] = on_cancel, [MSG_SHOW] = on_show,           [MSG_STOP] = on_stop,
    [MSG_RECALL] = on_recall, [MSG_HEARTBEAT] = on_heartbeat, [MSG_EXITED] = on_exited,
    [MSG_HELLO] = on_hello,   [MSG_FETCH] = on_fetch,         [MSG_REPORT] = on_report,
    [MSG_DELTA] = on_delta,
};

void core_receive(struct core *core, const char *peer, const struct msg *msg)
{
    struct error err;
    if (!handlers[msg->type])
        error_set(&err, "the broker takes no %s message", msg_type_names[msg->type]);
    else if (handlers[msg->type](core, peer, msg, &err) == 0)
        return;
    core_answer(core, peer, msg, (struct msg){.type = MSG_REFUSED, .refused = {err.text}});
}

void core_tick(struct core *core)
{
    workers_tick(core);
    placement_tick(core);
}

void core_flush(struct core *core)
{
    placement_flush(core);
    EACH_VALUE (struct run, run, core->touched) {
        if (run->changed)
            write_index(core, run);
        if (run->stopped) {
            requests_answer_waiters(core, run);
            g_hash_table_remove(core->runs, run->id);
        }
    }
    g_hash_table_remove_all(core->touched);
}

void core_stop(struct core *core)
{
    if (core->stopping)
        return;
    core->stopping = true;
    core->effects.announce(core->effects.context, &(struct msg){.type = MSG_STOPPING});
    EACH_VALUE (struct run, run, core->runs)
        run_pause(core, run, PAUSE_INTERRUPTED);
}

bool core_has_stopped(const struct core *core)
{
    return core->stopping && !g_hash_table_size(core->runs) && !g_hash_table_size(core->workers);
}

struct msg_summary core_summary(const struct core *core)
{
    return (struct msg_summary){.seq = core->seq,
                                .runs = g_hash_table_size(core->runs),
                                .workers = g_hash_table_size(core->workers),
                                .actors = g_hash_table_size(core->actors)};
}
