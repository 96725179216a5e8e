/* prompts.h - the words that troupe itself puts into a model's transcript on the broker's behalf.
 * The broker gives the facts. Most of these texts are journaled, because events show them and a
 * later version must send a model the same history. Each result is in the arena. */
#ifndef COMMON_PIPELINE_PROMPTS_H
#define COMMON_PIPELINE_PROMPTS_H
#include "common/protocol/record.h"

/* How a job stands. `end` is NULL while it runs, and `output` is then what it has printed. */
const char *prompt_for_job(const struct record_job_started *start,
                           const struct record_job_finished *end, bool is_cancelled,
                           const char *output, struct arena *arena);
/* Starts a turn for `every`. */
const char *prompt_for_interval(int64_t wall_ms, struct arena *arena);
/* Introduces an element of a for_each: to the steps that work on it, or after the join. */
const char *prompt_for_item(const char *item, bool is_joined, struct arena *arena);
/* Stands in a reply for the list of a for_each, when that is too long to send with each item. */
const char *prompt_for_long_list(size_t count, struct arena *arena);
/* Follows a model's own reply when it must speak again. Without it, models answer nothing. */
const char *prompt_for_next_round(void);
/* Stands for another participant's empty reply. Providers refuse an empty message, and leaving it
 * out would hide that the step ran. */
const char *prompt_for_silence(void);
/* Stands where a trim has dropped that many entries. */
const char *prompt_for_trim(int64_t dropped, struct arena *arena);
/* Comes before the steps whose results have been blanked. */
const char *prompt_for_blanked_results(int64_t count, struct arena *arena);
/* Stands for the entries that a summary covers. `gap` is the note for any that were dropped after
 * it was written, or NULL. */
const char *prompt_for_summary(const char *summary, const char *gap, struct arena *arena);
/* Stands as the reply of a turn that did not finish. `text` is what it had written. */
const char *prompt_for_early_end(const char *text, enum finish finish, struct arena *arena);

/* The result of a handoff for the giver, and the message that the receiver reads. `text` is what
 * the giver said with the call. */
const char *prompt_for_handoff_result(const char *receiver, struct arena *arena);
const char *prompt_for_handoff(const char *text, const char *receiver, struct arena *arena);
/* A delegate's reply, as the result of the call. */
const char *prompt_for_delegate_reply(const char *reply);
const char *prompt_for_delegation_limit(int64_t most, struct arena *arena);

/* Why the broker gives an action its result, in place of running it. */
enum denial {
    DENIAL_NO_ACTION,
    DENIAL_ACTOR_DIED,
    DENIAL_FORBIDDEN,
    DENIAL_WITHDRAWN,
    DENIAL_TURN_ENDED,
    DENIAL_NO_TASK,
    DENIAL_NO_QUESTION,
};
const char *prompt_for_denial(enum denial denial);
const char *prompt_for_declined_question(const char *reason, struct arena *arena);
/* `reason` is what the person gave, or NULL. */
const char *prompt_for_rejection(enum approval_kind kind, const char *reason, struct arena *arena);
#endif
