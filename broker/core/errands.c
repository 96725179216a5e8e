#include "broker/core/errands.h"

#include <inttypes.h>

#include "broker/core/alarms.h"
#include "broker/core/placement.h"
#include "common/base/limits.h"

static char *next_job_id(const struct activation *owner)
{
    return g_strdup_printf("job-%" PRId64, owner->alarms.jobs_started + 1);
}

void errands_do_chore(struct core *core, struct lease *lease, int64_t report,
                      const struct broker_tool *broker_tool)
{
    const struct activation *owner = lease->turn->activation;
    g_autofree char *id = next_job_id(owner);
    struct record record = {0};
    if (broker_tool->kind == BROKER_TOOL_WAKEUP) {
        int64_t delay_ms = MIN(broker_tool->duration_ms, (int64_t)WAKEUP_DELAY_S_MAX * 1000);
        record = (struct record){.type = RECORD_WAKEUP_SCHEDULED,
                                 .wakeup_scheduled = {core->now.wall_ms + delay_ms,
                                                      broker_tool->text, broker_tool->reason}};
    } else if (broker_tool->kind == BROKER_TOOL_START_JOB &&
               owner->alarms.jobs_running < JOBS_RUNNING_MAX) {
        int64_t timeout_ms = CLAMP(broker_tool->duration_ms, 1, (int64_t)JOB_TIMEOUT_S_MAX * 1000);
        record = (struct record){.type = RECORD_JOB_STARTED,
                                 .job_started = {id, broker_tool->text, timeout_ms}};
    } else if (broker_tool->kind == BROKER_TOOL_NOTE_JOB &&
               activation_job(owner, broker_tool->text)) {
        record = (struct record){.type = RECORD_JOB_NOTED, .job_noted = {broker_tool->text}};
    }
    if (record.type)
        core_emit_on(core, lease, report, record);
}

static void end_errand(struct core *core, struct activation *errand, int64_t report,
                       struct record record)
{
    if (errand->turn)
        core_emit_on(core, errand->turn->lease, report, record);
    else
        core_emit_for(core, errand, record);
    if (errand->job)
        g_clear_pointer(&errand->job->output_so_far, g_free);
    placement_vacate(core, errand);
}

static void end_job(struct core *core, struct activation *errand, int64_t report,
                    struct record_job_finished end)
{
    end.job_id = errand->job->start->job_id;
    if (!end.output)
        end.output = errand->job->output_so_far ? errand->job->output_so_far : "";
    end_errand(core, errand, report,
               (struct record){.type = RECORD_JOB_FINISHED, .job_finished = end});
}

static void end_notification(struct core *core, struct activation *errand, int64_t report,
                             const char *error)
{
    end_errand(core, errand, report,
               (struct record){.type = RECORD_NOTIFIED, .notified = {errand->event_seq, error}});
}

void errands_finish(struct core *core, struct lease *lease, int64_t report,
                    const struct turn_end *end)
{
    struct activation *errand = lease->turn->activation;
    if (!errand->job) {
        end_notification(core, errand, report, end->error);
        return;
    }
    struct record_job_finished finished = {.end = JOB_FAILED,
                                           .exit_status = end->exit_status,
                                           .error = end->error,
                                           .output = end->text};
    if (end->exit_status.known) {
        finished.end = JOB_EXITED;
    } else if (end->finish == FINISH_INTERRUPTED) {
        finished.end = JOB_CANCELLED;
        finished.error = errand->job->noted ? "was cancelled" : "was stopped along with its run";
    }
    end_job(core, errand, report, finished);
}

static void tend_job(struct core *core, struct activation *errand, bool may_start)
{
    bool was_begun = errand->turn && errand->turn->progress.open_intent;
    if (activation_held_lease(errand)) {
        if (errand->job->noted)
            placement_halt(core, errand);
    } else if (errand->job->noted) {
        end_job(core, errand, 0,
                (struct record_job_finished){.end = JOB_CANCELLED, .error = "was cancelled"});
    } else if (was_begun || errand->deaths >= DEATHS_MAX) {
        end_job(core, errand, 0,
                (struct record_job_finished){
                    .end = JOB_LOST,
                    .error = "was lost: its process or its host died, and it was not run again"});
    } else if (may_start) {
        placement_request(core, errand);
    }
}

void errands_tend_jobs(struct core *core, struct run *run, bool may_start)
{
    g_autoptr(GPtrArray) errands =
        run->errands->len ? g_ptr_array_copy(run->errands, NULL, NULL) : NULL;
    for (guint i = 0; errands && i < errands->len; i++)
        if (((struct activation *)errands->pdata[i])->job)
            tend_job(core, errands->pdata[i], may_start);
}

static struct activation *first_notification(const struct run *run)
{
    EACH_IN (struct activation, errand, run->errands)
        if (errand->lease_kind == LEASE_NOTIFY)
            return errand;
    return NULL;
}

/* One at a time, so that they arrive in order. */
void errands_tend_notifications(struct core *core, struct run *run)
{
    struct activation *errand;
    while ((errand = first_notification(run)) && errand->deaths >= DEATHS_MAX)
        end_notification(core, errand, 0, "its actor kept dying");
    if (errand && !activation_held_lease(errand) && workers_has(core, run->worker))
        placement_request(core, errand);
}

struct msg_jobs errands_inspect(const struct activation *owner, const char *job_id,
                                struct arena *arena)
{
    const char **running = arena_new(arena, const char *, owner->run->errands->len);
    struct msg_jobs jobs = {arena_adopt(arena, next_job_id(owner)), {running, 0}};
    EACH_IN (const struct activation, errand, owner->run->errands)
        if (errand->job && errand->job->owner == owner)
            running[jobs.running.count++] = errand->job->start->job_id;
    const struct job *job = job_id ? activation_job(owner, job_id) : NULL;
    if (job) {
        jobs.account = job_account(job, arena);
        jobs.finished = job->end != NULL;
    }
    return jobs;
}
