#include "broker/core/flow/timers.h"

#include "broker/core/flow/jobs.h"
#include "broker/core/state/run_cache.h"
#include "common/base/each.h"
#include "common/pipeline/prompts.h"

/* In one tick, so that many that are due at once do not hold up everything else. */
#define WAKINGS_MAX 256

static bool collect_due(void *context, const struct run_row *row)
{
    struct core *core = context;
    if (row->wakes > core->now.wall_ms) {
        core->timers.next_ms = row->wakes;
        return false;
    }
    g_queue_push_tail(&core->timers.due, g_strdup(row->id));
    return true;
}

static void collect_due_schedules(struct core *core)
{
    GHashTableIter at;
    g_hash_table_iter_init(&at, core->timers.schedules);
    for (void *name, *value; g_hash_table_iter_next(&at, &name, &value);) {
        const struct served_schedule *schedule = value;
        if (schedule->due_ms <= core->now.wall_ms)
            g_queue_push_tail(&core->timers.due_schedules, g_strdup(name));
        else
            core->timers.next_ms = MIN(core->timers.next_ms, schedule->due_ms);
    }
}

/* Every run that is due gets its turn before any is looked up again, so one that cannot be loaded
 * holds up no other. */
void timers_tick(struct core *core)
{
    if (core->stopping)
        return;
    if (!core->timers.due.length && core->now.wall_ms >= core->timers.next_ms) {
        core->timers.next_ms = INT64_MAX;
        core->effects.read_runs(core->effects.context, &(struct run_query){SELECT_WAKING},
                                collect_due, core);
        collect_due_schedules(core);
    }
    for (int i = 0; i < WAKINGS_MAX && core->timers.due.length; i++) {
        g_autofree char *id = g_queue_pop_head(&core->timers.due);
        struct run *run = run_cache_load(core, id);
        if (run)
            run_mark_dirty(core, run);
    }
}

void timers_set_interval(struct core *core, struct activation *activation)
{
    const struct activation_timers *timers = &activation->timers;
    int64_t every_ms = activation->step_agent->every_ms;
    /* A replay has the prompts that the timer gave in its recording. */
    if (!every_ms || timers->interval_due_ms || !activation->messages.task ||
        activation->run->replay)
        return;
    /* Ticks are counted from the first turn, so that they do not drift. The next is the first after
     * the last firing, so one turn makes up for any number that were missed. */
    int64_t ticks = MAX(timers->interval_fired_ms - timers->interval_start_ms, 0) / every_ms + 1;
    core_emit_for(core, activation,
                  (struct record){.type = RECORD_WAKEUP_SCHEDULED,
                                  .wakeup_scheduled = {timers->interval_start_ms + ticks * every_ms,
                                                       .reason = "every"}});
}

bool timers_would_fire(const struct activation *activation)
{
    EACH_IN (const struct activation, background, activation->run->background.activations)
        if (background->job && background->job->owner == activation && !background->job->noted)
            return true;
    const struct activation_timers *timers = &activation->timers;
    return timers->wakeup || timers->interval_due_ms || activation->jobs.unannounced;
}

static struct record_prompt next_prompt(const struct core *core,
                                        const struct activation *activation, struct arena *arena)
{
    const struct record_wakeup_scheduled *wakeup = activation->timers.wakeup;
    int64_t interval_due_ms = activation_interval_due_ms(activation);
    int64_t now_ms = core->now.wall_ms;
    EACH_IN (const struct job, job, activation->run->background.unannounced)
        if (job->owner == activation)
            return (struct record_prompt){PROMPT_JOB, job_describe(job, arena), job->start->job_id};
    if (wakeup && wakeup->due <= now_ms)
        return (struct record_prompt){PROMPT_WAKEUP, wakeup->prompt};
    if (interval_due_ms && interval_due_ms <= now_ms)
        return (struct record_prompt){PROMPT_EVERY, prompt_for_interval(now_ms, arena)};
    return (struct record_prompt){PROMPT_NONE};
}

bool timers_fire(struct core *core, struct activation *activation)
{
    g_autoptr(Arena) arena = arena_create();
    struct record_prompt prompt = next_prompt(core, activation, arena);
    if (prompt.source)
        core_emit_for(core, activation, (struct record){.type = RECORD_PROMPT, .prompt = prompt});
    return prompt.source != PROMPT_NONE;
}
