/* change.h - the functions that apply each type of record. apply.c has the table of them. */
#ifndef BROKER_CORE_STATE_CHANGE_H
#define BROKER_CORE_STATE_CHANGE_H
#include "broker/core/state/run.h"

/* A record, with the things that it names looked up. */
struct change {
    struct run *run;
    const struct record *record;
    struct activation *activation;
    struct lease *lease;
    struct turn *turn;
};

/* Returns false if the record cannot follow those before it. */
typedef bool applier(const struct change *change);

/* apply.c: replaces the pipeline with the one in a run_resumed. */
void run_take_edit(struct run *run, const struct record *record);
/* checkpoint.c */
applier apply_checkpoint;
/* apply_turns.c */
applier apply_prompt, apply_turn_started, apply_turn_resumed, apply_turn_halted,
    apply_turn_finished, apply_turn_kept, apply_output, apply_actor_died, apply_lease_ended,
    apply_briefing, apply_session_started, apply_cleared;
/* apply_steps.c */
applier apply_step_started, apply_call_reserved, apply_model_call, apply_decision, apply_note,
    apply_context_trimmed, apply_results_shortened, apply_command_started;
/* apply_actions.c */
applier apply_tool_started, apply_tool_finished;
/* apply_children.c */
applier apply_delegated, apply_pipeline_started;
/* apply_nodes.c */
applier apply_isolated_started, apply_changes_saved, apply_isolated_finished, apply_patch_chosen;
applier apply_round_started, apply_repeat_ended, apply_route_taken, apply_item_started,
    apply_joined;
/* apply_approvals.c */
applier apply_approval_requested, apply_approval_answered, apply_approval_voided;
/* apply_background.c */
applier apply_wakeup_scheduled, apply_job_started, apply_job_noted, apply_job_finished,
    apply_background_leased, apply_notified;
/* Marks as begun each for_each item that the activation lies within. */
void activation_begin_items(const struct activation *activation);
/* Queues the record for the pipeline's `notify`, if that lists its type. */
void change_queue_notification(const struct change *change);

/* What several appliers share. */

/* Adds a message to the conversation, with the record's run_seq as its id. It borrows the text. */
struct message *change_add_message(const struct change *change, const struct message *parent,
                                   const char *text);
/* Adds a copy of the entry to the turn's own transcript. */
void change_add_entry(const struct change *change, struct entry entry);
/* Begins a turn of the record's activation, with its first lease. */
struct turn *change_begin_turn(const struct change *change, struct record_leased leased);
/* Gives the turn a new lease, which ends any earlier one. */
void change_begin_lease(const struct change *change, struct turn *turn,
                        struct record_leased leased);
void lease_set_ended(struct lease *lease);
/* Binds the activation's agent to that workspace of a fleet. Does nothing if the id is NULL. */
void activation_set_affinity(const struct activation *activation, const char *workspace_id);
/* NULL unless the turn's last entry is the assistant's. */
struct entry *turn_last_reply(const struct turn *turn);
/* Closes a delegate and all below it, and cancels their jobs. */
void activation_close(struct activation *activation);
void job_set_noted(struct job *job);
#endif
