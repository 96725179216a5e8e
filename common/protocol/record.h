/* record.h - one fact about a run. The same bytes are journaled and published. */
#ifndef COMMON_PROTOCOL_RECORD_H
#define COMMON_PROTOCOL_RECORD_H
#include "common/protocol/types.h"

#include "common/protocol/declare.h"

#include "common/protocol/record.def"

#include "common/protocol/undefine.h"

/* Every type. BODY(TYPE, name, shape) has the fields of that shape; BARE has none of its own. */
#define RECORD_TYPES(BODY, BARE)                                                                   \
    BODY(RECORD_RUN_STARTED, run_started, record_run_started)                                      \
    BODY(RECORD_PROMPT, prompt, record_prompt)                                                     \
    BODY(RECORD_TURN_STARTED, turn_started, record_turn_started)                                   \
    BODY(RECORD_TURN_RESUMED, turn_resumed, record_leased)                                         \
    BODY(RECORD_STEP_STARTED, step_started, record_step_started)                                   \
    BODY(RECORD_CALL_RESERVED, call_reserved, record_call_reserved)                                \
    BODY(RECORD_MODEL_CALL, model_call, record_model_call)                                         \
    BODY(RECORD_BUDGET_WARNING, budget_warning, record_budget)                                     \
    BODY(RECORD_BUDGET_EXCEEDED, budget_exceeded, record_budget)                                   \
    BODY(RECORD_BUDGET_JOINED, budget_joined, record_budget_joined)                                \
    BODY(RECORD_DECISION, decision, decision)                                                      \
    BODY(RECORD_APPROVAL_REQUESTED, approval_requested, record_approval_requested)                 \
    BODY(RECORD_APPROVAL_ANSWERED, approval_answered, record_approval_answered)                    \
    BODY(RECORD_APPROVAL_VOIDED, approval_voided, record_approval_voided)                          \
    BODY(RECORD_TOOL_STARTED, tool_started, record_tool_started)                                   \
    BODY(RECORD_TOOL_FINISHED, tool_finished, record_tool_finished)                                \
    BODY(RECORD_DELEGATED, delegated, record_delegated)                                            \
    BODY(RECORD_PIPELINE_STARTED, pipeline_started, record_pipeline_started)                       \
    BODY(RECORD_LOOP_WARNING, loop_warning, record_note)                                           \
    BODY(RECORD_CORRECTION, correction, record_note)                                               \
    BODY(RECORD_CONTEXT_TRIMMED, context_trimmed, record_context_trimmed)                          \
    BODY(RECORD_RESULTS_SHORTENED, results_shortened, record_results_shortened)                    \
    BARE(RECORD_COMMAND_STARTED, command_started)                                                  \
    BODY(RECORD_BRIEFING, briefing, record_briefing)                                               \
    BODY(RECORD_SESSION_STARTED, session_started, record_session_started)                          \
    BODY(RECORD_TURN_HALTED, turn_halted, record_turn_halted)                                      \
    BODY(RECORD_TURN_FINISHED, turn_finished, record_turn_finished)                                \
    BODY(RECORD_OUTPUT, output, record_output)                                                     \
    BODY(RECORD_INTERMEDIATE, intermediate, record_output)                                         \
    BODY(RECORD_TURN_KEPT, turn_kept, record_turn_kept)                                            \
    BODY(RECORD_ROUND_STARTED, round_started, record_round)                                        \
    BODY(RECORD_REPEAT_ENDED, repeat_ended, record_round)                                          \
    BODY(RECORD_ROUTE_TAKEN, route_taken, record_route_taken)                                      \
    BODY(RECORD_ITEM_STARTED, item_started, record_item_started)                                   \
    BODY(RECORD_JOINED, joined, record_joined)                                                     \
    BODY(RECORD_ISOLATED_STARTED, isolated_started, record_isolated_started)                       \
    BODY(RECORD_CHANGES_SAVED, changes_saved, record_changes_saved)                                \
    BODY(RECORD_ISOLATED_FINISHED, isolated_finished, record_isolated_finished)                    \
    BODY(RECORD_PATCH_CHOSEN, patch_chosen, record_patch_chosen)                                   \
    BODY(RECORD_WAKEUP_SCHEDULED, wakeup_scheduled, record_wakeup_scheduled)                       \
    BODY(RECORD_JOB_STARTED, job_started, record_job_started)                                      \
    BODY(RECORD_JOB_NOTED, job_noted, record_job_noted)                                            \
    BODY(RECORD_JOB_FINISHED, job_finished, record_job_finished)                                   \
    BODY(RECORD_BACKGROUND_LEASED, RENAMED(background_leased, errand_leased), record_leased)       \
    BODY(RECORD_NOTIFIED, notified, record_notified)                                               \
    BODY(RECORD_CHECKPOINT, checkpoint, record_checkpoint)                                         \
    BARE(RECORD_CLEARED, cleared)                                                                  \
    BODY(RECORD_ACTOR_DIED, actor_died, record_actor_died)                                         \
    BODY(RECORD_LEASE_ENDED, lease_ended, record_lease_ended)                                      \
    BODY(RECORD_WORKER_CHANGED, worker_changed, record_worker_changed)                             \
    BODY(RECORD_RUN_FAILING, run_failing, record_run_failing)                                      \
    BODY(RECORD_RUN_STOPPING, run_stopping, record_run_stopping)                                   \
    BODY(RECORD_RUN_PAUSED, run_paused, record_run_paused)                                         \
    BODY(RECORD_RUN_RESUMED, run_resumed, record_run_resumed)                                      \
    BODY(RECORD_RUN_FINISHED, run_finished, record_run_finished)

#define AS_ENUM(type, ...) type,
#define AS_MEMBER(type, name, shape) struct shape C_NAME(name);
#define AS_NOTHING(type, name)

enum record_type { RECORD_NONE, RECORD_TYPES(AS_ENUM, AS_ENUM) RECORD_TYPE_COUNT };
extern const char *const record_type_names[];

struct record {
    int64_t seq;     /* rises over the whole journal */
    int64_t run_seq; /* 1, 2, 3... within its run */
    int64_t time;    /* milliseconds since 1970 */
    const char *run;
    enum record_type type;
    const char *agent;
    /* Which use of the participant in the flow this is about. It is left out when `lease`
     * identifies that. */
    const char *activation;
    int64_t pid;
    int64_t turn;
    int64_t lease;
    /* The id of the actor's report that caused it, by which a repeated report is recognised. */
    int64_t report;
    int64_t origin; /* Likewise, identifies the client's request that caused it. */
    union {
        RECORD_TYPES(AS_MEMBER, AS_NOTHING)
    };
};

#undef AS_ENUM
#undef AS_MEMBER
#undef AS_NOTHING

#define RECORD_PART_COUNT 2
/* The parts borrow the record. */
void record_parts(const struct record *record, struct part parts[RECORD_PART_COUNT]);
void record_pack(GString *out, const struct record *record);

/* What the record points to is put in the arena. */
int record_unpack(struct bytes bytes, struct record *record, struct arena *arena,
                  struct error *err);
int record_unpack_sharing(struct bytes bytes, const struct sharing *sharing, struct record *record,
                          struct arena *arena, struct error *err);
#endif
