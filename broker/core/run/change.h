/* change.h - what each kind of record does to a run. Only this folder includes it. */
#ifndef BROKER_CORE_RUN_CHANGE_H
#define BROKER_CORE_RUN_CHANGE_H
#include "broker/core/run/run.h"
#include "common/base/each.h"

/* A record, with what its head refers to. */
struct change {
    struct run *run;
    const struct record *record;
    struct activation *activation;
    struct lease *lease;
    struct turn *turn;
};

/* False if the record is out of place. */
typedef bool applier(const struct change *change);

applier apply_prompt, apply_turn_started, apply_turn_resumed, apply_turn_halted,
    apply_turn_finished, apply_output, apply_actor_died, apply_lease_ended, apply_session_started,
    apply_cleared;
applier apply_step_started, apply_call_reserved, apply_model_call, apply_decision,
    apply_tool_started, apply_tool_finished, apply_note, apply_context_trimmed,
    apply_command_started;
applier apply_turn_kept, apply_round_started, apply_repeat_ended, apply_route_taken,
    apply_item_started, apply_joined;
applier apply_approval_requested, apply_approval_answered, apply_approval_voided;
applier apply_wakeup_scheduled, apply_job_started, apply_job_noted, apply_job_finished,
    apply_errand_leased, apply_notified;

/* Adds the record's message to the conversation. It borrows the text. */
struct utterance *change_say(const struct change *change, const struct utterance *parent,
                             const char *text);
void change_add_entry(const struct change *change, struct entry entry);
/* A turn of the record's activation, with its first lease. */
struct turn *change_begin_turn(const struct change *change, struct record_leased leased);
void lease_set_ended(struct lease *lease);
/* Binds the activation's agent to that workspace of a fleet, unless it is NULL. */
void activation_stay(const struct activation *activation, const char *workspace_id);
/* NULL unless the turn's last entry is the assistant's. */
struct entry *turn_last_reply(const struct turn *turn);

void job_set_noted(struct job *job);
/* Queues the record for the pipeline's `notify`, if that wants it. */
void change_queue_notification(const struct change *change);
#endif
