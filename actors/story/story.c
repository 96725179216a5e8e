/* story.c - folds the events of the run as a whole, and hands those of a turn to turns.c. */
#include "actors/story/story.h"

#include <inttypes.h>

#include "actors/story/tree.h"
#include "actors/story/turns.h"
#include "common/base/each.h"

static struct story_node *root_of(const struct story *story)
{
    return story->nodes->pdata[0];
}

static void take_pipeline(struct story *story, const struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    story->pipeline = COPY(story->arena, pipeline, pipeline);
    story->pipeline_seq = story->seq;
}

static void start_run(struct story *story, const struct record_run_started *started)
{
    struct story_node *root = root_of(story);
    root->label = arena_text(story->arena, started->name);
    root->start_ms = story->time_ms;
    story->is_conversation = started->conversation;
    take_pipeline(story, started->pipeline);
    if (!started->conversation)
        story_attach(story, tree_add(story, root, STORY_PROMPT, "Task", started->task),
                     started->attachments);
}

static void add_prompt(struct story *story, const struct record *record)
{
    static const char *const labels[PROMPT_ITEM + 1] = {[PROMPT_USER] = "Prompt",
                                                        [PROMPT_WAKEUP] = "Wakeup",
                                                        [PROMPT_EVERY] = "Wakeup",
                                                        [PROMPT_JOB] = "Woken by a job"};
    const struct record_prompt *prompt = &record->prompt;
    /* Feedback is shown with the request that it answers, and a job's output with the job. */
    if (prompt->source <= PROMPT_ITEM && labels[prompt->source])
        story_attach(story,
                     tree_add(story, tree_place(story, record->activation), STORY_PROMPT,
                              labels[prompt->source],
                              prompt->source == PROMPT_JOB ? NULL : prompt->text),
                     prompt->attachments);
}

static void close_approval(struct story *story, const char *id, const char *state, const char *text)
{
    struct story_node *request = tree_find(story, "approval %s", id);
    if (!request)
        return;
    request->text = text;
    tree_end(story, request, state);
    struct story_node *turn = request->parent;
    if (!--turn->tally[TALLY_WAITING] && tree_is(turn, "waiting"))
        tree_set_state(story, turn, turn->end_ms ? "done" : "running");
}

static void answer_approval(struct story *story, const struct record_approval_answered *answer)
{
    const char *verb = answer->verdict == VERDICT_APPROVE  ? "approved"
                       : answer->verdict == VERDICT_REVISE ? "sent back"
                       : answer->verdict == VERDICT_REJECT ? "rejected"
                                                           : "answered";
    bool is_edited = answer->verdict == VERDICT_APPROVE && answer->arguments;
    close_approval(story, answer->id, verdict_names[answer->verdict],
                   arena_printf(story->arena, "%s by %s%s%s%s", verb, answer->by,
                                is_edited ? ", with edited arguments" : "",
                                answer->text ? ": " : "", answer->text ? answer->text : ""));
}

static void finish_job(struct story *story, const struct record_job_finished *finished)
{
    struct story_node *job = tree_find(story, "job %s", finished->job_id);
    if (!job)
        return;
    int64_t status = finished->exit_status.value;
    job->text = arena_text(story->arena, finished->output);
    job->error = status ? arena_printf(story->arena, "Exit status %" PRId64, status)
                        : arena_text(story->arena, finished->error);
    bool has_exited = finished->end == JOB_EXITED;
    tree_end(story, job, has_exited ? (status ? "failed" : "ok") : job_end_names[finished->end]);
}

/* The note goes where the work stands, so that what comes after it is also drawn after it. */
static void note_change(struct story *story, const char *text)
{
    EACH_IN (struct story_node, turn, story->open_turns)
        tree_note(story, turn, "%s", text);
    if (!story->open_turns->len)
        tree_note(story, story->latest_turn ? story->latest_turn->parent : root_of(story), "%s",
                  text);
}

static void stop_turns(struct story *story, const char *state)
{
    EACH_IN (struct story_node, turn, story->open_turns) {
        story_stop_work(story, turn);
        if (!tree_is(turn, "waiting"))
            tree_set_state(story, turn, state);
    }
    story->is_stopping = false;
}

/* No turn fails when a repeat runs out of rounds. It is the repeat that has not ended. */
static void mark_spent_repeats(struct story *story, bool has_failed)
{
    EACH_IN (struct story_node, node, story->nodes) {
        if (node->kind != STORY_GROUP || !node->number || node->end_ms)
            continue;
        if (!has_failed)
            tree_set_state(story, node, NULL);
        else if (node->children->len >= node->number && !story_state(node))
            tree_set_state(story, node, "failed");
    }
}

static void feed_status(struct story *story, const struct record *record)
{
    if (record->type == RECORD_RUN_PAUSED) {
        const char *reason = pause_reason_names[record->run_paused.reason];
        char *text = arena_printf(story->arena, "Paused: %s", reason);
        stop_turns(story, "paused");
        note_change(story, g_strdelimit(text, "_", ' '));
    } else if (record->type == RECORD_RUN_RESUMED) {
        take_pipeline(story, record->run_resumed.pipeline);
        mark_spent_repeats(story, false);
        EACH_IN (struct story_node, turn, story->open_turns)
            if (!tree_is(turn, "waiting"))
                tree_set_state(story, turn, "running");
        note_change(story,
                    record->run_resumed.pipeline ? "Resumed, with the file reloaded" : "Resumed");
    } else {
        enum run_status status = record->run_finished.status;
        stop_turns(story, status == RUN_FAILED ? "paused" : "cancelled");
        mark_spent_repeats(story, status == RUN_FAILED);
    }
}

static void feed_note(struct story *story, struct story_node *parent, const struct record *record)
{
    switch (record->type) {
    case RECORD_BUDGET_WARNING:
        tree_note(story, parent, "%s", record->budget_warning.text);
        break;
    case RECORD_LOOP_WARNING:
        tree_note(story, parent, "Warned of a loop");
        break;
    case RECORD_CORRECTION:
        tree_note(story, parent, "Corrected: %s", record->correction.text);
        break;
    case RECORD_CONTEXT_TRIMMED:
        tree_note(story, parent, "Its context was %s",
                  record->context_trimmed.call ? "summarised" : "trimmed");
        break;
    case RECORD_RESULTS_SHORTENED:
        tree_note(story, parent, "Earlier results were %s to fit its context",
                  record->results_shortened.max_bytes ? "shortened" : "blanked");
        break;
    case RECORD_WAKEUP_SCHEDULED:
        tree_add(story, parent, STORY_NOTE, "Wakes", record->wakeup_scheduled.reason)->end_ms =
            record->wakeup_scheduled.due;
        break;
    case RECORD_NOTIFIED:
        if (record->notified.error)
            tree_note(story, parent, "A notification failed: %s", record->notified.error);
        break;
    case RECORD_CLEARED:
        tree_note(story, parent, "The conversation was cleared");
        break;
    default:
        break;
    }
}

static void feed_flow(struct story *story, const struct record *record)
{
    struct story_node *node;
    switch (record->type) {
    case RECORD_TURN_STARTED:
    case RECORD_PIPELINE_STARTED:
        g_ptr_array_add(story->open_turns, story_begin_turn(story, record));
        break;
    case RECORD_TURN_KEPT:
        node = story_begin_turn(story, record);
        node->text = tree_add(story, node, STORY_ANSWER, NULL, record->turn_kept.text)->text;
        tree_end(story, node, "kept");
        break;
    case RECORD_ITEM_STARTED:
        tree_place(story, record->item_started.node)->text =
            arena_text(story->arena, record->item_started.text);
        break;
    case RECORD_ISOLATED_FINISHED: {
        g_autofree char *inside = g_strconcat(record->isolated_finished.node, "/0", NULL);
        tree_add(story, tree_place(story, inside), STORY_PATCH, record->isolated_finished.name,
                 record->isolated_finished.text);
        break;
    }
    case RECORD_REPEAT_ENDED:
        if ((node = tree_find(story, "group %s", record->repeat_ended.node)))
            tree_end(story, node, NULL);
        break;
    default:
        break;
    }
}

void story_feed(struct story *story, const struct record *record)
{
    if (record->seq <= story->seq)
        return;
    story->seq = record->seq;
    story->time_ms = record->time;
    struct story_node *root = root_of(story);
    struct story_node *turn = record->turn ? tree_find(story, "@%" PRId64, record->turn) : NULL;
    /* What goes on after a run has stopped does not make it longer. */
    if (record->type != RECORD_NOTIFIED && record->type != RECORD_BACKGROUND_LEASED &&
        record->type != RECORD_WORKER_CHANGED)
        root->end_ms = record->time;
    root->changed = record->seq;
    if (turn)
        story_feed_turn(story, turn, record);
    feed_flow(story, record);
    feed_note(story, turn ? turn : root, record);
    switch (record->type) {
    case RECORD_RUN_STARTED:
        start_run(story, &record->run_started);
        break;
    case RECORD_PROMPT:
        add_prompt(story, record);
        break;
    case RECORD_APPROVAL_ANSWERED:
        answer_approval(story, &record->approval_answered);
        break;
    case RECORD_APPROVAL_VOIDED:
        close_approval(story, record->approval_voided.id, "void", "never answered");
        break;
    case RECORD_JOB_STARTED: {
        struct story_node *job = tree_add(story, turn ? turn : root, STORY_JOB, "job", NULL);
        job->arguments = arena_text(story->arena, record->job_started.command);
        job->state = "running";
        tree_name(story, job, "job %s", record->job_started.job_id);
        break;
    }
    case RECORD_JOB_FINISHED:
        finish_job(story, &record->job_finished);
        break;
    case RECORD_TURN_HALTED:
        story->is_stopping |= story->is_conversation && story->open_turns->len &&
                              record->turn_halted.finish == FINISH_INTERRUPTED;
        break;
    case RECORD_RUN_STOPPING:
        story->is_stopping = true;
        break;
    case RECORD_RUN_PAUSED:
    case RECORD_RUN_RESUMED:
    case RECORD_RUN_FINISHED:
        feed_status(story, record);
        break;
    default:
        break;
    }
}
