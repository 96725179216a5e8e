#include "broker/core/flow/jobs.h"

#include <inttypes.h>

#include "broker/core/flow/background.h"
#include "broker/core/scheduler/leases.h"
#include "broker/core/state/run_cache.h"
#include "common/base/each.h"
#include "common/pipeline/prompts.h"

static char *next_job_id(const struct activation *owner)
{
    return g_strdup_printf("job-%" PRId64, owner->jobs.started + 1);
}

void jobs_run_broker_tool(struct core *core, struct lease *lease, int64_t report,
                          const struct broker_tool *tool)
{
    const struct activation *owner = lease->turn->activation;
    g_autofree char *id = next_job_id(owner);
    struct record record = {0};
    if (tool->kind == BROKER_TOOL_WAKEUP) {
        int64_t delay_ms = MIN(tool->duration_ms, (int64_t)WAKEUP_DELAY_S_MAX * 1000);
        record = (struct record){
            .type = RECORD_WAKEUP_SCHEDULED,
            .wakeup_scheduled = {core->now.wall_ms + delay_ms, tool->text, tool->reason}};
    } else if (tool->kind == BROKER_TOOL_START_JOB && owner->jobs.running < JOBS_RUNNING_MAX) {
        int64_t timeout_ms = CLAMP(tool->duration_ms, 1, (int64_t)JOB_TIMEOUT_S_MAX * 1000);
        record = (struct record){.type = RECORD_JOB_STARTED,
                                 .job_started = {id, tool->text, timeout_ms}};
    } else if (tool->kind == BROKER_TOOL_NOTE_JOB && activation_job(owner, tool->text)) {
        record = (struct record){.type = RECORD_JOB_NOTED, .job_noted = {tool->text}};
    }
    if (record.type)
        core_emit_on(core, lease, report, record);
}

static void end_job(struct core *core, struct activation *background, int64_t report,
                    struct record_job_finished end)
{
    struct job *job = background->job;
    g_autofree char *output_so_far = g_steal_pointer(&job->output_so_far);
    end.job_id = job->start->job_id;
    if (!end.output)
        end.output = output_so_far ? output_so_far : "";
    background_end(core, background, report,
                   (struct record){.type = RECORD_JOB_FINISHED, .job_finished = end});
}

void jobs_finish(struct core *core, struct activation *background, int64_t report,
                 const struct turn_end *end)
{
    struct record_job_finished finished = {.end = JOB_FAILED,
                                           .exit_status = end->exit_status,
                                           .error = end->error,
                                           .output = end->text};
    if (end->exit_status.known) {
        finished.end = JOB_EXITED;
    } else if (end->finish == FINISH_INTERRUPTED) {
        finished.end = JOB_CANCELLED;
        finished.error =
            background->job->noted ? "was cancelled" : "was stopped along with its run";
    }
    end_job(core, background, report, finished);
}

static void advance_job(struct core *core, struct activation *background, bool may_start)
{
    bool was_begun = background->turn && background->turn->progress.open_intent;
    if (activation_held_lease(background)) {
        if (background->job->noted)
            leases_halt(core, background);
    } else if (background->job->noted) {
        end_job(core, background, 0,
                (struct record_job_finished){.end = JOB_CANCELLED, .error = "was cancelled"});
    } else if (was_begun || background->trouble.deaths >= DEATHS_MAX) {
        end_job(core, background, 0,
                (struct record_job_finished){
                    .end = JOB_LOST,
                    .error = "was lost: its process or its host died, and it was not run again"});
    } else if (may_start) {
        leases_request(core, background, false);
    }
}

void jobs_advance(struct core *core, struct run *run, bool may_start)
{
    if (!run->background.activations->len)
        return;
    /* A job that ends leaves the run's list. */
    g_autoptr(GPtrArray) copy = g_ptr_array_copy(run->background.activations, NULL, NULL);
    EACH_IN (struct activation, background, copy)
        if (background->job)
            advance_job(core, background, may_start);
}

const char *job_describe(const struct job *job, struct arena *arena)
{
    return prompt_for_job(job->start, job->end, job->noted, job->output_so_far, arena);
}

/* A job may have ended before the checkpoint that the run was loaded from. */
static const struct job *find_job(struct core *core, const struct activation *owner, const char *id)
{
    const struct job *job = activation_job(owner, id);
    const struct run *whole = job ? NULL : run_cache_whole(core, owner->run, &(struct error){0});
    owner = whole ? g_hash_table_lookup(whole->flow.activations, owner->key) : NULL;
    return owner ? activation_job(owner, id) : job;
}

struct msg_jobs jobs_inspect(struct core *core, const struct activation *owner, const char *job_id,
                             struct arena *arena)
{
    const char **running = arena_new(arena, const char *, owner->run->background.activations->len);
    struct msg_jobs jobs = {arena_adopt(arena, next_job_id(owner)), {running, 0}};
    EACH_IN (const struct activation, background, owner->run->background.activations)
        if (background->job && background->job->owner == owner)
            running[jobs.running.count++] = background->job->start->job_id;
    const struct job *job = job_id ? find_job(core, owner, job_id) : NULL;
    if (job) {
        jobs.account = job_describe(job, arena);
        jobs.finished = job->end != NULL;
    }
    return jobs;
}
