#include "broker/core/alarms.h"

#include <inttypes.h>

#include "common/base/text.h"

#define COMMAND_BYTES_SHOWN 200

void alarms_set_beat(struct core *core, struct activation *activation)
{
    const struct alarms *alarms = &activation->alarms;
    int64_t every_ms = activation->agent->every_ms;
    if (!every_ms || alarms->beat_ms || !activation->anchor)
        return;
    /* Counted from the first turn, so that it does not drift; and from the last beat, so that one
     * makes up for any number missed. */
    int64_t beats = MAX(alarms->last_beat_ms - alarms->first_beat_ms, 0) / every_ms + 1;
    core_emit_for(core, activation,
                  (struct record){.type = RECORD_WAKEUP_SCHEDULED,
                                  .wakeup_scheduled = {alarms->first_beat_ms + beats * every_ms,
                                                       .reason = "every"}});
}

bool alarms_would_ring(const struct activation *activation)
{
    EACH_IN (const struct activation, errand, activation->run->errands)
        if (errand->job && errand->job->owner == activation && !errand->job->noted)
            return true;
    const struct alarms *alarms = &activation->alarms;
    return alarms->wakeup || alarms->beat_ms || alarms->jobs_unannounced;
}

static const char *describe_end(const struct job *job, struct arena *arena)
{
    const struct record_job_finished *end = job->end;
    if (!end)
        return job->noted ? "is being cancelled" : "is still running";
    if (end->end == JOB_EXITED)
        return arena_printf(arena, "finished with exit status %" PRId64, end->exit_status.value);
    return end->error ? end->error : job_end_names[end->end];
}

const char *job_account(const struct job *job, struct arena *arena)
{
    const char *command = job->start->command;
    const char *output = job->end ? job->end->output : job->output_so_far;
    size_t shown = text_fit(command, COMMAND_BYTES_SHOWN);
    return arena_printf(arena, "Background job %s %s.\nCommand: %.*s%s\n%s%s", job->start->job_id,
                        describe_end(job, arena), (int)shown, command, command[shown] ? "..." : "",
                        text_is_blank(output) ? "No output." : "Output:\n",
                        text_is_blank(output) ? "" : output);
}

static struct record_prompt next_prompt(const struct core *core,
                                        const struct activation *activation, struct arena *arena)
{
    const struct alarms *alarms = &activation->alarms;
    int64_t now_ms = core->now.wall_ms;
    EACH_IN (const struct job, job, activation->run->unannounced)
        if (job->owner == activation)
            return (struct record_prompt){PROMPT_JOB, job_account(job, arena), job->start->job_id};
    if (alarms->wakeup && alarms->wakeup->due <= now_ms)
        return (struct record_prompt){PROMPT_WAKEUP, alarms->wakeup->prompt};
    if (!activation_beat_ms(activation) || alarms->beat_ms > now_ms)
        return (struct record_prompt){PROMPT_NONE};
    g_autoptr(GDateTime) now = g_date_time_new_from_unix_utc(now_ms / 1000);
    return (struct record_prompt){
        PROMPT_EVERY,
        arena_adopt(arena, g_date_time_format(now, "It is %F %T UTC. Do the task again."))};
}

bool alarms_ring(struct core *core, struct activation *activation)
{
    g_autoptr(Arena) arena = arena_create();
    struct record_prompt prompt = next_prompt(core, activation, arena);
    if (prompt.source)
        core_emit_for(core, activation, (struct record){.type = RECORD_PROMPT, .prompt = prompt});
    return prompt.source != PROMPT_NONE;
}
