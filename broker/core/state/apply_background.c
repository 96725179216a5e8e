/* apply_background.c - wakeups, jobs and notifications. */
#include "broker/core/state/change.h"

#include <inttypes.h>

static struct activation *add_background(struct run *run, const char *key,
                                         enum lease_kind lease_kind, const struct agent *agent)
{
    struct activation *background = run_activation(run, key, agent);
    background->lease_kind = lease_kind;
    g_ptr_array_add(run->background.activations, background);
    return background;
}

static void end_background(struct activation *background)
{
    if (background->turn) {
        lease_set_ended(background->turn->lease);
        background->turn->finish = FINISH_DONE;
    }
    g_ptr_array_remove(background->run->background.activations, background);
    g_hash_table_remove(background->run->flow.activations, background->key);
}

bool apply_background_leased(const struct change *change)
{
    if (change->activation->lease_kind == LEASE_TURN || activation_held_lease(change->activation))
        return false;
    change_begin_turn(change, change->record->background_leased);
    return true;
}

bool apply_wakeup_scheduled(const struct change *change)
{
    const struct record_wakeup_scheduled *wakeup = &change->record->wakeup_scheduled;
    struct activation_timers *timers = &change->activation->timers;
    change->run->background.had_timers = true;
    if (wakeup->prompt)
        timers->wakeup = COPY(change->run->arena, record_wakeup_scheduled, wakeup);
    else
        timers->interval_due_ms = wakeup->due;
    return true;
}

/* A job is run as a command participant that has its owner's name and sandbox. */
static const struct agent *agent_for_job(const struct agent *owner,
                                         const struct record_job_started *start,
                                         struct arena *arena)
{
    const char *argv[] = {"bash", "-c", "--", start->command};
    struct command command = {.argv = {argv, G_N_ELEMENTS(argv)},
                              .sandbox = owner->sandbox ? owner->sandbox : &(struct sandbox){0}};
    struct agent agent = {
        .name = owner->name, .timeout_ms = start->timeout_ms, .command = &command};
    return COPY(arena, agent, &agent);
}

bool apply_job_started(const struct change *change)
{
    struct run *run = change->run;
    struct activation *owner = change->activation;
    struct job *job = arena_new(run->arena, struct job, 1);
    *job = (struct job){.start = COPY(run->arena, record_job_started, &change->record->job_started),
                        .owner = owner};
    g_autofree char *key = g_strconcat(owner->key, "/", job->start->job_id, NULL);
    if (g_hash_table_contains(run->flow.activations, key))
        return false;
    struct activation *background =
        add_background(run, key, LEASE_JOB, agent_for_job(owner->agent, job->start, run->arena));
    background->job = job;
    g_hash_table_insert(run->background.jobs, (char *)background->key, job);
    job->noted = owner->is_closed;
    owner->jobs.started++;
    owner->jobs.running++;
    return true;
}

bool apply_job_noted(const struct change *change)
{
    struct job *job = activation_job(change->activation, change->record->job_noted.job_id);
    if (job)
        job_set_noted(job);
    /* A job from before a checkpoint had been noted already. */
    return job || change->run->skipped.run_seq;
}

bool apply_job_finished(const struct change *change)
{
    struct job *job = change->activation->job;
    if (!job || job->end)
        return false;
    job->end = COPY(change->run->arena, record_job_finished, &change->record->job_finished);
    job->owner->jobs.running--;
    if (!job->noted) {
        g_ptr_array_add(change->run->background.unannounced, job);
        job->owner->jobs.unannounced++;
    }
    end_background(change->activation);
    return true;
}

void change_queue_notification(const struct change *change)
{
    struct run *run = change->run;
    const struct notify *notify = run->pipeline->notify;
    bool wanted = false;
    /* Records about a notification are not notified themselves, which would never end. */
    if (!notify || (change->activation && change->activation->lease_kind == LEASE_NOTIFY))
        return;
    EACH (type, notify->events)
        wanted |= g_str_equal(*type, record_type_names[change->record->type]);
    if (!wanted)
        return;
    g_autofree char *key = g_strdup_printf("notify/%" PRId64, change->record->run_seq);
    g_autoptr(GString) packed = g_string_new(NULL);
    record_pack(packed, change->record);
    struct activation *background = add_background(run, key, LEASE_NOTIFY, notify->agent);
    background->notification.event =
        (struct bytes){arena_bytes(run->arena, packed->str, packed->len), packed->len};
    background->notification.run_seq = change->record->run_seq;
}

bool apply_notified(const struct change *change)
{
    if (change->activation->lease_kind != LEASE_NOTIFY)
        return false;
    end_background(change->activation);
    return true;
}
