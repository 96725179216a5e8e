/* schedules.c - a client that serves one schedule, and the check of the runs that came of it. */
#include "tests/sim/sim.h"

#include "common/base/json.h"

#define SERVE_MS 2000

struct server {
    struct process process;
    int64_t served_ms;
    int brokers; /* that it has been greeted by */
};

static void receive(struct process *process, const struct msg *msg)
{
    if (msg->type == MSG_REFUSED)
        world_fail(process->world, "a schedule was refused: %s", msg->refused.error);
    ((struct server *)process)->brokers += msg->type == MSG_WELCOME;
}

static void tick(struct process *process)
{
    static const struct schedule_ref served = {"timed", "1"};
    struct server *self = (struct server *)process;
    if (process->requests.length || process->world->now_ms < self->served_ms + SERVE_MS)
        return;
    self->served_ms = process->world->now_ms;
    process_request(
        process, (struct msg){MSG_SCHEDULE_SERVE, .schedule_serve = {{&served, 1}, WORKER_FLEET}});
}

struct process *schedule_start(struct world *world, const struct timing *timing)
{
    static const struct behaviour behaviour = {receive, tick};
    static const char *const argv[] = {"program"};
    static const struct command program = {{argv, 1}, .idempotent = true};
    static const struct agent agent = {"agent", 600000, .command = &program};
    static const struct step flow = {STEP_AGENT, "agent"};
    struct pipeline pipeline = {
        "timed",
        NULL,
        {&agent, 1},
        &flow,
        .triggers = &(struct triggers){.schedule = &(struct schedule){timing, "task"}}};
    struct process *self =
        process_start(world, sizeof(struct server), &behaviour, world_new_id(world).text, NULL);
    worker_start(world, "host");
    process_request(self, (struct msg){MSG_SCHEDULE_SET,
                                       .schedule_set = {COPY(world->arena, pipeline, &pipeline),
                                                        ".", WORKER_FLEET, "1"}});
    return self;
}

int schedule_restarts_seen(const struct process *process)
{
    return ((const struct server *)process)->brokers - 1;
}

static bool collect_tick(void *ticks, struct bytes packed)
{
    g_autoptr(Arena) arena = arena_create();
    struct record record;
    record_unpack(packed, &record, arena, &(struct error){0});
    if (record.type != RECORD_RUN_STARTED)
        return true;
    g_autoptr(json_t) metadata = json_read(record.run_started.metadata, 0, NULL);
    g_autoptr(GDateTime) due =
        g_date_time_new_from_iso8601(json_string_value(json_object_get(metadata, "tick")), NULL);
    struct fired_tick fired = {g_date_time_to_unix(due) * 1000, record.time};
    g_array_append_val(ticks, fired);
    return true;
}

GArray *schedule_fired_ticks(const struct world *world)
{
    GArray *ticks = g_array_new(FALSE, FALSE, sizeof(struct fired_tick));
    journal_read_records(world->journal, &(struct record_query){0}, collect_tick, ticks);
    return ticks;
}
