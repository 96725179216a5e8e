#include "broker/core/handlers/schedules.h"

#include <string.h>

#include "broker/core/handlers/run_workers.h"
#include "broker/core/handlers/submit.h"
#include "broker/core/scheduler/workers.h"
#include "broker/core/state/run_cache.h"
#include "common/base/each.h"
#include "common/base/json.h"
#include "common/base/limits.h"
#include "common/base/sha256.h"
#include "common/pipeline/timing.h"

/* All of them are listed in one message. */
#define SCHEDULES_MAX 1000

static bool read_row(struct core *core, const char *name, struct schedule_row *row,
                     struct arena *arena)
{
    *row = (struct schedule_row){0};
    return !strchr(name, '/') &&
           core_get_fact(core, FACT_SCHEDULE, name, schedule_row_shape(), row, arena);
}

static int64_t next_tick_ms(const struct core *core, const struct schedule_row *row,
                            struct error *err)
{
    return timing_next_ms(&(struct timing){row->cron, row->tz, row->every_ms},
                          MIN(row->next, core->now.wall_ms), core->now.wall_ms, err);
}

/* NULL unless a client serves it now. */
static struct served_schedule *find_served(const struct core *core, const char *name)
{
    struct served_schedule *served = g_hash_table_lookup(core->timers.schedules, name);
    return served && core->now.monotonic_ms - served->heard_ms <= SCHEDULE_SERVED_MS &&
                   core->effects.is_alive(core->effects.context, served->client.text)
               ? served
               : NULL;
}

static void set_timer(struct core *core, struct served_schedule *served, int64_t due_ms)
{
    served->due_ms = due_ms;
    core->timers.next_ms = MIN(core->timers.next_ms, due_ms);
}

static void serve(struct core *core, const struct schedule_row *row, const char *client,
                  const char *worker)
{
    struct served_schedule *served = g_new(struct served_schedule, 1);
    *served = (struct served_schedule){0, peer_of(client), peer_of(worker), core->now.monotonic_ms};
    g_hash_table_insert(core->timers.schedules, g_strdup(row->name), served);
    set_timer(core, served, row->next);
}

/* The run's id follows from the name and the due time, so that even a schedule that is removed and
 * set again, after the clock has gone back, starts one run for a tick. */
static struct msg submission_for(const struct msg_schedule_set *definition, const char *worker,
                                 int64_t due_ms, struct arena *arena)
{
    const struct pipeline *pipeline = definition->pipeline;
    const struct schedule *schedule = pipeline->triggers->schedule;
    const char *key = arena_printf(arena, "%s/%" G_GINT64_FORMAT, pipeline->name, due_ms);
    struct sha256_text digest = sha256_of_text(key);
    const char *id = arena_bytes(arena, digest.text, ID_LENGTH);
    g_autoptr(GDateTime) due = g_date_time_new_from_unix_utc(due_ms / 1000);
    g_autofree char *tick = g_date_time_format_iso8601(due);
    g_autoptr(json_t) metadata = json_pack("{ss ss}", "schedule", pipeline->name, "tick", tick);
    return (struct msg){
        .type = MSG_SUBMIT,
        .run = id,
        .submit = {.pipeline = pipeline,
                   .task = schedule->task,
                   .default_task = !schedule->task,
                   .inputs = schedule->inputs,
                   .workspace = definition->workspace,
                   .worker = worker,
                   .fingerprint = id,
                   .metadata = arena_adopt(arena, json_write(metadata, JSON_COMPACT))}};
}

struct listing {
    const struct core *core;
    struct arena *arena;
    GArray *rows;
};

static bool add_row(void *context, struct bytes packed)
{
    struct listing *listing = context;
    struct schedule_row row = {0};
    if (shape_unpack(packed, schedule_row_shape(), &row, listing->arena, &(struct error){0}) == 0) {
        row.served = find_served(listing->core, row.name) != NULL;
        g_array_append_val(listing->rows, row);
    }
    return true;
}

static struct schedule_row_list read_rows(struct core *core, struct arena *arena)
{
    struct listing listing = {core, arena, g_array_new(FALSE, FALSE, sizeof(struct schedule_row))};
    core->effects.read_facts(core->effects.context, &(struct fact_query){FACT_SCHEDULE}, add_row,
                             &listing);
    size_t count = listing.rows->len;
    return (struct schedule_row_list){arena_adopt(arena, g_array_free(listing.rows, FALSE)), count};
}

int on_schedule_list(struct core *core, struct request *request, UNUSED struct error *err)
{
    request->answer =
        (struct msg){.type = MSG_SCHEDULES, .schedules = {read_rows(core, request->arena)}};
    return 0;
}

static int check_definition(struct core *core, struct request *request, struct error *err)
{
    const struct msg_schedule_set *set = &request->msg->schedule_set;
    const char *name = set->pipeline->name;
    if (!set->pipeline->triggers || !set->pipeline->triggers->schedule)
        return error_set(err, "the pipeline has no schedule");
    if (!*name || strchr(name, '/') || MAX(strlen(name), strlen(set->fingerprint)) > NAME_BYTES_MAX)
        return error_set(
            err, "a schedule's name has no slash, and it and the fingerprint have at most %d bytes",
            NAME_BYTES_MAX);
    const struct served_schedule *served = find_served(core, name);
    struct schedule_row row;
    if (served && read_row(core, name, &row, request->arena) &&
        !g_str_equal(row.fingerprint, set->fingerprint) &&
        !g_str_equal(served->client.text, request->peer))
        return error_set(err,
                         "another process serves a different schedule called %s; stop it, or give "
                         "this pipeline another `name`",
                         name);
    struct msg first = submission_for(set, set->worker, core->now.wall_ms, request->arena);
    first.variables = request->msg->variables;
    return submit_rehearse(core, &(struct request){request->peer, &first, .arena = request->arena},
                           err);
}

int on_schedule_set(struct core *core, struct request *request, struct error *err)
{
    const struct msg_schedule_set *set = &request->msg->schedule_set;
    if (refuse(request, REFUSAL_INVALID, check_definition(core, request, err)) < 0)
        return -1;
    const struct timing *timing = set->pipeline->triggers->schedule->timing;
    int64_t first_ms = timing_next_ms(timing, core->now.wall_ms, core->now.wall_ms, err);
    if (first_ms < 0)
        return refuse(request, REFUSAL_INVALID, -1);
    struct schedule_row row;
    if (!read_row(core, set->pipeline->name, &row, request->arena) &&
        read_rows(core, request->arena).count >= SCHEDULES_MAX)
        return error_set(err, "there are already %d schedules, which is the most", SCHEDULES_MAX);
    /* With the same timing, a tick that was missed is still owed. */
    if (g_strcmp0(row.cron, timing->cron) || g_strcmp0(row.tz, timing->tz) ||
        row.every_ms != timing->every_ms)
        row.next = first_ms;
    row.name = set->pipeline->name;
    row.cron = timing->cron;
    row.tz = timing->tz;
    row.every_ms = timing->every_ms;
    row.fingerprint = set->fingerprint;
    core_put_fact(core, FACT_SCHEDULE, row.name, NULL, schedule_row_shape(), &row);
    core_put_fact(core, FACT_SCHEDULE_DEFINITION, row.name, NULL, msg_schedule_set_shape(), set);
    serve(core, &row, request->peer, set->worker);
    return 0;
}

/* Serves all that it can, even if it fails for some. */
int on_schedule_serve(struct core *core, struct request *request, struct error *err)
{
    const struct msg_schedule_serve *offer = &request->msg->schedule_serve;
    if (!g_str_equal(offer->worker, WORKER_FLEET) &&
        run_workers_check(core, request, offer->worker, err) < 0)
        return -1;
    int status = 0;
    EACH (wanted, offer->schedules) {
        struct schedule_row row;
        if (!read_row(core, wanted->name, &row, request->arena) ||
            !g_str_equal(row.fingerprint, wanted->fingerprint))
            status = error_set(err, "the schedule %s has been removed or replaced", wanted->name);
        /* This broker may be a standby that lacks the time zone. */
        else if (!find_served(core, row.name) && next_tick_ms(core, &row, err) < 0)
            status = error_set(err, "the schedule %s: %s", row.name, err->text);
        else
            serve(core, &row, request->peer, offer->worker);
    }
    request->answer.type = MSG_OK;
    return status;
}

int on_schedule_remove(struct core *core, struct request *request, struct error *err)
{
    const char *name = request->msg->schedule_remove.name;
    if (!read_row(core, name, &(struct schedule_row){0}, request->arena))
        return error_set(err, "there is no schedule %s", name);
    if (find_served(core, name))
        return error_set(err, "the schedule %s is being served; stop that process first", name);
    core_put_fact(core, FACT_SCHEDULE, name, NULL, NULL, NULL);
    core_put_fact(core, FACT_SCHEDULE_DEFINITION, name, NULL, NULL, NULL);
    g_hash_table_remove(core->timers.schedules, name);
    return 0;
}

/* Starts the run for the tick that is due, and notes it in the row. */
static int start_run(struct core *core, struct schedule_row *row,
                     const struct served_schedule *served, struct arena *arena, struct error *err)
{
    const struct run *last = row->last_run ? run_cache_load(core, row->last_run) : NULL;
    if (last && !last->lifecycle.stopped)
        return error_set(err, "run %s was still %s", last->id, run_status_names[run_status(last)]);
    struct msg_schedule_set definition = {0};
    if (!core_get_fact(core, FACT_SCHEDULE_DEFINITION, row->name, msg_schedule_set_shape(),
                       &definition, arena))
        return error_set(err, "its definition cannot be read");
    struct msg submission = submission_for(&definition, served->worker.text, row->next, arena);
    if (on_submit(core, &(struct request){served->client.text, &submission, .arena = arena}, err) <
        0)
        return -1;
    row->last_run = submission.run;
    row->last_tick = row->next;
    return 0;
}

/* False if it cannot fire now. The tick then stays due until the schedule is served again. */
static bool fire(struct core *core, const char *name)
{
    g_autoptr(Arena) arena = arena_create();
    struct served_schedule *served = find_served(core, name);
    struct schedule_row row;
    struct error why;
    if (!served || !workers_has(core, served->worker.text) || !read_row(core, name, &row, arena))
        return false;
    /* Counted from now, so that one run makes up for any number of missed ticks. */
    int64_t next_ms = next_tick_ms(core, &row, &why);
    if (next_ms < 0)
        return false;
    bool is_skipped = start_run(core, &row, served, arena, &why) < 0;
    if (is_skipped) {
        row.skipped++;
        row.last_skipped = row.next;
        row.skip_reason = why.text;
    }
    row.next = next_ms;
    core_put_fact(core, FACT_SCHEDULE, name, NULL, schedule_row_shape(), &row);
    set_timer(core, served, next_ms);
    row.served = true;
    if (is_skipped)
        core_announce(core, (struct msg){.type = MSG_TICK_SKIPPED, .tick_skipped = {&row}});
    return true;
}

void schedules_fire_due(struct core *core)
{
    while (core->timers.due_schedules.length) {
        g_autofree char *name = g_queue_pop_head(&core->timers.due_schedules);
        if (!fire(core, name))
            g_hash_table_remove(core->timers.schedules, name);
    }
}
