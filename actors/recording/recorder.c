#include "actors/recording/recorder.h"

#include <string.h>

#include "common/base/each.h"
#include "common/pipeline/gate.h"
#include "common/pipeline/pipeline.h"
#include "common/pipeline/turn_names.h"

/* A turn whose records are still coming. */
struct open_turn {
    struct recorded_turn *recorded;
    GArray *calls;         /* struct recorded_call */
    const char **call_ids; /* of the latest decision's actions; NULL for each that has a result */
    size_t action_count;
    bool ends_with_reply; /* nothing has followed its latest reply */
};

struct recorder {
    struct recording *recording;
    struct turn_names *names;
    GHashTable *turns;    /* struct open_turn, by its struct named_turn */
    GHashTable *reserved; /* struct recorded_call, by the call's id */
    GHashTable *prompts;  /* struct next_prompt, by the prompt's id */
    int64_t requests;
    bool was_cleared; /* since the latest turn began */
    bool lacks_digests;
};

static void open_turn_destroy(void *pointer)
{
    struct open_turn *turn = pointer;
    g_array_unref(turn->calls);
    g_free(turn);
}

struct recorder *recorder_create(void)
{
    struct recorder *recorder = g_new(struct recorder, 1);
    *recorder = (struct recorder){recording_create(), turn_names_create(),
                                  g_hash_table_new_full(NULL, NULL, NULL, open_turn_destroy),
                                  g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                                  g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
    return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    g_hash_table_unref(recorder->turns);
    g_hash_table_unref(recorder->reserved);
    g_hash_table_unref(recorder->prompts);
    turn_names_destroy(recorder->names);
    recording_destroy(recorder->recording);
    g_free(recorder);
}

static void keep_by_id(GHashTable *table, const struct record *record, void *value)
{
    g_hash_table_insert(table, g_memdup2(&record->run_seq, sizeof record->run_seq), value);
}

/* False for a participant whose turn is replayed as a whole. */
static bool has_steps(const struct recorder *recorder, const struct open_turn *turn)
{
    const struct agent *agent =
        pipeline_agent(recorder->recording->run.pipeline, turn->recorded->agent);
    return agent && agent->model && !agent->external;
}

static void note_run(struct recorder *recorder, const struct record *record)
{
    struct arena *arena = recorder->recording->arena;
    struct recorded_run *run = &recorder->recording->run;
    const struct record_run_started *started = &record->run_started;
    const struct record_prompt *prompt = &record->prompt;
    if (record->type == RECORD_RUN_STARTED) {
        *run = *COPY(arena, recorded_run,
                     (&(struct recorded_run){
                         RECORDING_FORMAT, TROUPE_VERSION, record->run,
                         .conversation = started->conversation, .task = started->task,
                         .default_task = started->default_task, .inputs = started->inputs,
                         .attachments = started->attachments, .pipeline = started->pipeline}));
    } else if (record->type == RECORD_RUN_RESUMED && record->run_resumed.pipeline) {
        run->reloaded |= !pipeline_equals(run->pipeline, record->run_resumed.pipeline);
        run->pipeline = COPY(arena, pipeline, record->run_resumed.pipeline);
        run->inputs = arena_text(arena, record->run_resumed.inputs);
    } else if (record->type == RECORD_RUN_FINISHED) {
        run->done = record->run_finished.status == RUN_DONE;
    } else if (record->type == RECORD_CLEARED) {
        recorder->was_cleared = true;
    } else if (record->type == RECORD_PROMPT) {
        struct next_prompt next = {prompt->source, prompt->text, prompt->attachments};
        keep_by_id(recorder->prompts, record, COPY(arena, next_prompt, &next));
    } else if (record->type == RECORD_CALL_RESERVED) {
        recorder->requests++;
    }
}

/* A prompt is kept with the turn before it, whose end is the time to give it. */
static void link_prompt(struct recorder *recorder, const struct named_turn *named)
{
    struct next_prompt *prompt = g_hash_table_lookup(recorder->prompts, &named->after);
    struct open_turn *previous = g_hash_table_lookup(recorder->turns, named->previous);
    struct recorded_run *run = &recorder->recording->run;
    if (prompt && previous) {
        prompt->clears = recorder->was_cleared;
        previous->recorded->next = prompt;
    } else if (prompt && run->conversation) {
        run->task = prompt->text;
        run->attachments = prompt->attachments;
    }
    recorder->was_cleared = false;
}

static struct open_turn *begin_turn(struct recorder *recorder, const struct named_turn *named,
                                    const char *agent)
{
    struct arena *arena = recorder->recording->arena;
    struct open_turn *turn = g_new(struct open_turn, 1);
    *turn = (struct open_turn){
        COPY(arena, recorded_turn, (&(struct recorded_turn){named->name, agent})),
        g_array_new(FALSE, FALSE, sizeof(struct recorded_call))};
    g_hash_table_insert(recorder->turns, (void *)named, turn);
    g_ptr_array_add(recorder->recording->turns, turn->recorded);
    link_prompt(recorder, named);
    return turn;
}

/* A turn that is tried again keeps its steps, except for a last reply that was of no use. */
static void retry_turn(struct open_turn *turn)
{
    if (turn->ends_with_reply)
        g_array_set_size(turn->calls, turn->calls->len - 1);
    turn->ends_with_reply = false;
    turn->recorded->end = NULL;
}

static void end_turn(struct recorder *recorder, struct open_turn *turn, struct turn_end end)
{
    turn->recorded->end = COPY(recorder->recording->arena, turn_end, &end);
    turn->recorded->requests_by_end = recorder->requests;
}

/* A fork made no request for the turns that it kept. An agent's later turns see such a turn as one
 * reply, so that is how it is replayed. */
static void keep_turn(struct recorder *recorder, struct open_turn *turn,
                      const struct record_turn_kept *kept)
{
    static const struct request_terms usual_terms = {0};
    struct arena *arena = recorder->recording->arena;
    const struct agent *agent =
        pipeline_agent(recorder->recording->run.pipeline, turn->recorded->agent);
    end_turn(recorder, turn,
             (struct turn_end){FINISH_DONE, kept->text, .exit_status = kept->exit_status});
    if (!has_steps(recorder, turn) || agent->reasoning == REASONING_SCHEMA)
        return;
    struct recorded_call call = {.terms = &usual_terms,
                                 .reply =
                                     COPY(arena, reply, (&(struct reply){kept->text, STOP_END}))};
    g_array_append_val(turn->calls, call);
}

static void reserve_call(struct recorder *recorder, struct open_turn *turn,
                         const struct record *record)
{
    struct arena *arena = recorder->recording->arena;
    const struct record_call_reserved *reserved = &record->call_reserved;
    struct request_terms terms = {reserved->fallback, reserved->max_tokens, reserved->held_tokens};
    struct recorded_call call = {recorder->requests, .terms = &terms, .purpose = reserved->purpose};
    keep_by_id(recorder->reserved, record, COPY(arena, recorded_call, &call));
    recorder->lacks_digests |= !reserved->sources;
    if (reserved->sources && reserved->sources->servers)
        turn->recorded->servers = COPY(arena, blob, reserved->sources->servers);
}

static void settle_call(struct recorder *recorder, struct open_turn *turn,
                        const struct record_model_call *outcome)
{
    const struct recorded_call *reserved = g_hash_table_lookup(recorder->reserved, &outcome->call);
    if (!reserved || !call_is_replayed(outcome))
        return;
    struct recorded_call call = *reserved;
    call.sha256 = outcome->request_sha256;
    call.reply = outcome->reply;
    call.usage = outcome->usage;
    call.overflow = outcome->reply ? NULL : outcome->error;
    g_array_append_vals(turn->calls, COPY(recorder->recording->arena, recorded_call, &call), 1);
    turn->ends_with_reply = false;
    turn->action_count = 0;
}

static void note_decision(struct recorder *recorder, struct open_turn *turn,
                          const struct decision *decision)
{
    struct arena *arena = recorder->recording->arena;
    if (!turn->calls->len)
        return;
    struct recorded_call *call =
        &g_array_index(turn->calls, struct recorded_call, turn->calls->len - 1);
    turn->action_count = decision->actions.count;
    turn->ends_with_reply = !turn->action_count;
    turn->call_ids = arena_new(arena, const char *, turn->action_count);
    for (size_t i = 0; i < turn->action_count; i++)
        turn->call_ids[i] = arena_text(arena, decision->actions.items[i].id);
    call->results =
        (struct recorded_result_list){arena_new(arena, struct recorded_result, turn->action_count)};
}

static void note_result(struct recorder *recorder, struct open_turn *turn,
                        const struct record_tool_finished *finished)
{
    size_t index = finished->action ? MIN((size_t)finished->action - 1, turn->action_count) : 0;
    while (index < turn->action_count && g_strcmp0(turn->call_ids[index], finished->call_id) != 0)
        index++;
    if (index == turn->action_count)
        return;
    turn->call_ids[index] = NULL;
    /* The step loop will put the opening back. */
    const char *opening = outcome_opening(finished->outcome);
    size_t skipped = g_str_has_prefix(finished->output, opening) ? strlen(opening) : 0;
    struct action_result result = {finished->outcome, finished->output + skipped, finished->done,
                                   .attachments = finished->attachments};
    struct recorded_result_list *results =
        &g_array_index(turn->calls, struct recorded_call, turn->calls->len - 1).results;
    ((struct recorded_result *)results->items)[results->count++] = (struct recorded_result){
        (int64_t)index, COPY(recorder->recording->arena, action_result, &result)};
}

static void note_step(struct recorder *recorder, struct open_turn *turn,
                      const struct record *record)
{
    if (record->type == RECORD_BRIEFING)
        turn->recorded->briefing = arena_text(recorder->recording->arena, record->briefing.text);
    else if (record->type == RECORD_CALL_RESERVED)
        reserve_call(recorder, turn, record);
    else if (record->type == RECORD_MODEL_CALL)
        settle_call(recorder, turn, &record->model_call);
    else if (record->type == RECORD_DECISION)
        note_decision(recorder, turn, &record->decision);
    else if (record->type == RECORD_TOOL_FINISHED)
        note_result(recorder, turn, &record->tool_finished);
    else if (record->type == RECORD_CORRECTION || record->type == RECORD_LOOP_WARNING)
        turn->ends_with_reply = false;
}

void recorder_feed(void *context, const struct record *record)
{
    struct recorder *recorder = context;
    note_run(recorder, record);
    const struct named_turn *named = turn_names_feed(recorder->names, record);
    if (!named)
        return;
    struct open_turn *turn = g_hash_table_lookup(recorder->turns, named);
    const struct record_turn_finished *end = &record->turn_finished;
    if (!turn)
        turn = begin_turn(recorder, named, record->agent);
    if (record->type == RECORD_TURN_STARTED)
        retry_turn(turn);
    else if (record->type == RECORD_TURN_KEPT)
        keep_turn(recorder, turn, &record->turn_kept);
    else if (record->type == RECORD_TURN_FINISHED)
        end_turn(
            recorder, turn,
            (struct turn_end){end->finish, end->text, end->error, .exit_status = end->exit_status});
    else if (record->type == RECORD_CHANGES_SAVED)
        turn->recorded->changes =
            COPY(recorder->recording->arena, changes,
                 (&(struct changes){record->changes_saved.version, record->changes_saved.patch}));
    else if (has_steps(recorder, turn))
        note_step(recorder, turn, record);
}

struct recording *recorder_finish(struct recorder *recorder, struct error *err)
{
    struct recording *recording = recorder->recording;
    if (recorder->lacks_digests) {
        error_set(err, "run %s is from an earlier version of troupe, which did not record requests",
                  recording->run.run);
        return NULL;
    }
    if (!recording->turns->len) {
        error_set(err, "the run has taken no turn, so there is nothing to replay");
        return NULL;
    }
    EACH_VALUE (struct open_turn, turn, recorder->turns) {
        struct recorded_call_list *calls = &turn->recorded->calls;
        calls->items = arena_adopt(recording->arena, g_array_steal(turn->calls, &calls->count));
        if (!turn->recorded->end)
            turn->recorded->requests_by_end = recorder->requests;
    }
    /* These are about the machine that it ran on, and have no part in any request. */
    struct pipeline *pipeline = (struct pipeline *)recording->run.pipeline;
    pipeline->file = NULL;
    pipeline->notify = NULL;
    pipeline->protected.count = pipeline->expected_env.count = pipeline->secret_env.count = 0;
    recording->run.turns = recording->turns->len;
    return g_steal_pointer(&recorder->recording);
}
