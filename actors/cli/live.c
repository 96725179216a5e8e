#include "actors/cli/live.h"

#include <inttypes.h>
#include <string.h>

#include "actors/cli/print.h"
#include "common/base/text.h"

#define NOTE_COLUMNS 400

static void end_line(struct live *live)
{
    if (live->mid_line)
        print(stderr, PLAIN, "\n");
    live->mid_line = false;
}

/* Reasoning and text never share a line. */
static void print_streamed(struct live *live, const char *text, bool is_reasoning)
{
    if (!*text)
        return;
    if (live->in_reasoning != is_reasoning)
        end_line(live);
    print(stderr, is_reasoning ? DIM : PLAIN, "%s", text);
    live->mid_line = !g_str_has_suffix(text, "\n");
    live->in_reasoning = is_reasoning;
}

static void show(struct live *live, const char *text)
{
    print_streamed(live, text, false);
    live->shown_bytes += strlen(text);
}

/* Deltas can be lost, so the text in the record is used to complete what was streamed. */
static void show_the_rest(struct live *live, const char *text)
{
    show(live, text + text_fit(text, live->shown_bytes));
    end_line(live);
}

static void note(struct live *live, const char *cause, const char *remedy)
{
    g_autofree char *line = text_line_for_terminal(cause);
    end_line(live);
    print(stderr, DIM, "[%s%s]\n", line, remedy);
    live->shown_bytes = 0;
}

static void on_model_call(struct live *live, const struct record_model_call *call)
{
    g_autofree char *retry =
        g_strdup_printf("; trying again in %.1f s", (double)call->retry_ms / 1000);
    /* Commentary is streamed as reasoning. */
    if (call->reply && call->reply->phase == PHASE_COMMENTARY && live->in_reasoning)
        end_line(live);
    else if (call->reply && !call->purpose)
        show_the_rest(live, call->reply->text);
    else if (!call->reply && call->error && (call->retry_ms || call->lost))
        note(live, call->error, call->retry_ms ? retry : "");
    live->has_replied |= call->reply && !call->purpose;
    live->call = 0;
}

static void show_tool_event(struct live *live, const struct record *record)
{
    g_autoptr(Arena) arena = arena_create();
    const struct record_tool_started *start = &record->tool_started;
    const struct record_tool_finished *end = &record->tool_finished;
    const char *line;
    if (record->type == RECORD_TOOL_STARTED)
        line = arena_printf(arena, "▸ %s %s", start->tool, start->arguments);
    else if (end->outcome == OUTCOME_OK)
        return;
    else
        line = arena_printf(arena, "✗ %s: %s", end->tool, end->output);
    end_line(live);
    print(stderr, DIM, "%s\n", one_line(line, terminal_columns(stderr) - 1, arena));
}

/* What happens around the turns; NULL for anything else. */
static const char *describe_event(const struct record *record, struct arena *arena)
{
    static const char *const verdicts[] = {[VERDICT_APPROVE] = "approved",
                                           [VERDICT_REVISE] = "sent back",
                                           [VERDICT_REJECT] = "rejected",
                                           [VERDICT_ANSWER] = "answered"};
    const struct record_job_finished *job = &record->job_finished;
    const struct record_wakeup_scheduled *wakeup = &record->wakeup_scheduled;
    switch (record->type) {
    case RECORD_BUDGET_WARNING:
        return record->budget_warning.text;
    case RECORD_APPROVAL_ANSWERED:
        return arena_printf(arena, "%s by %s", verdicts[record->approval_answered.verdict],
                            record->approval_answered.by);
    case RECORD_LEASE_ENDED:
        return record->lease_ended.awaits_admission ? record->lease_ended.cause : NULL;
    case RECORD_WAKEUP_SCHEDULED:
        return arena_printf(arena, "wakes in %s%s%s",
                            describe_duration(wakeup->due - record->time, arena),
                            wakeup->prompt && wakeup->reason ? ": " : "",
                            wakeup->prompt && wakeup->reason ? wakeup->reason : "");
    case RECORD_JOB_FINISHED:
        return job->error ? arena_printf(arena, "%s %s", job->job_id, job->error)
                          : arena_printf(arena, "%s finished with exit status %" PRId64,
                                         job->job_id, job->exit_status.value);
    case RECORD_ROUND_STARTED:
        return arena_printf(arena, "round %" PRId64, record->round_started.round);
    case RECORD_ROUTE_TAKEN:
        return arena_printf(arena, "route: %s",
                            record->route_taken.label ? record->route_taken.label : "default");
    case RECORD_ISOLATED_FINISHED:
        return arena_printf(arena, "isolated %s: %s", record->isolated_finished.name,
                            record->isolated_finished.patch ? "its changes are kept as a patch"
                                                            : "no changes");
    case RECORD_NOTIFIED:
        return record->notified.error ? arena_printf(arena, "notify: %s", record->notified.error)
                                      : NULL;
    default:
        return NULL;
    }
}

static void show_heading(struct live *live, const struct record *record, const char *remark)
{
    end_line(live);
    print(stderr, BOLD, "%s%s", live->began ? "\n" : "", record->agent);
    print(stderr, DIM, "%s\n", remark);
    *live = (struct live){.began = true,
                          .spending = live->spending,
                          .outputs = live->outputs,
                          .last_turn = record->turn ? record->turn : record->run_seq,
                          .has_delegations = live->has_delegations};
    g_strlcpy(live->agent, record->agent, sizeof live->agent);
}

/* A sub-pipeline's reply is usually that of its last step, which has just been shown. */
static bool repeats_last_reply(const struct live *live, const struct record *record)
{
    return !live->turn && live->ends_with_reply && g_str_has_prefix(live->agent, record->agent) &&
           live->agent[strlen(record->agent)] == '/' &&
           live->reply_hash == g_str_hash(record->turn_finished.text);
}

static void follow_delegation(struct live *live, const struct record *record)
{
    if (record->type == RECORD_DELEGATED) {
        live->has_delegations = true;
        live->awaits_delegates |= live->turn && g_str_equal(live->agent, record->delegated.by);
    } else if (record->type == RECORD_TURN_STARTED && live->awaits_delegates) {
        live->turn = 0;
    } else if (record->type == RECORD_CALL_RESERVED && !live->turn && live->has_delegations) {
        show_heading(live, record, " (continued)");
        live->turn = record->turn;
    }
}

/* True if the record is of a turn that does not have the screen. */
static bool show_aside(struct live *live, const struct record *record)
{
    bool begins = record->type == RECORD_TURN_STARTED;
    if (record->type == RECORD_MODEL_CALL)
        spending_add_call(&live->spending, &record->model_call);
    follow_delegation(live, record);
    if (record->type == RECORD_TURN_FINISHED && repeats_last_reply(live, record)) {
        live->last_turn = record->turn;
        return true;
    }
    if (begins && !live->turn) {
        show_heading(live, record, "");
        live->turn = record->run_seq;
    }
    if (record->type == RECORD_TURN_KEPT) {
        show_heading(live, record, " (kept)");
        show_the_rest(live, record->turn_kept.text);
    }
    if (record->type == RECORD_TURN_FINISHED && record->turn != live->turn) {
        /* The turn that had the screen is then shown whole when it ends, like the others. */
        show_heading(live, record, "");
        live->turn = record->turn;
    }
    return begins || (record->turn != live->turn && record->type != RECORD_OUTPUT);
}

static void on_record(void *context, const struct record *record)
{
    struct live *live = context;
    g_autoptr(Arena) arena = arena_create();
    const char *event = describe_event(record, arena);
    if (event) {
        end_line(live);
        print(stderr, DIM, "[%s]\n", one_line(event, NOTE_COLUMNS, arena));
    } else if (show_aside(live, record)) {
        return;
    } else if (record->type == RECORD_CALL_RESERVED) {
        end_line(live);
        live->call = record->run_seq;
        live->in_reasoning = false;
        live->shown_bytes = 0;
    } else if (record->type == RECORD_MODEL_CALL) {
        on_model_call(live, &record->model_call);
    } else if (record->type == RECORD_DECISION) {
        /* Unless the reply just shown is the answer, the answer is still to be shown. */
        if (record->decision.answer || record->decision.actions.count)
            live->shown_bytes = 0;
    } else if (record->type == RECORD_TOOL_STARTED || record->type == RECORD_TOOL_FINISHED) {
        show_tool_event(live, record);
    } else if (record->type == RECORD_LOOP_WARNING || record->type == RECORD_CORRECTION) {
        note(live, record->correction.text, "");
    } else if (record->type == RECORD_CONTEXT_TRIMMED) {
        note(live,
             record->context_trimmed.call ? "its earlier steps were summarised"
                                          : "its context was trimmed",
             "");
    } else if (record->type == RECORD_RESULTS_SHORTENED) {
        note(live,
             record->results_shortened.max_bytes ? "its latest results were shortened"
                                                 : "its old results were blanked",
             " to fit the context");
    } else if (record->type == RECORD_TURN_FINISHED) {
        const char *receiver = record->turn_finished.handoff;
        /* The text of a handoff starts with its last reply. */
        if (receiver && live->has_replied)
            note(live, arena_printf(arena, "hands over to %s", receiver), "");
        else
            show_the_rest(live, record->turn_finished.text);
        live->ends_with_reply = record->turn_finished.finish == FINISH_DONE;
        live->reply_hash = g_str_hash(record->turn_finished.text);
        live->turn = 0;
    } else if (record->type == RECORD_OUTPUT) {
        live->ends_with_output = live->outputs++ == 0 && record->turn == live->last_turn;
    }
}

static void on_delta(void *context, const struct msg *msg)
{
    struct live *live = context;
    if (msg->delta.call != live->call)
        return;
    if (msg->delta.reasoning)
        print_streamed(live, msg->delta.reasoning, true);
    else if ((size_t)msg->delta.offset == live->shown_bytes)
        show(live, msg->delta.text);
}

struct feed_handlers live_handlers(struct live *live)
{
    return (struct feed_handlers){on_record, on_delta, live};
}

void live_end(struct live *live)
{
    end_line(live);
    if (live->began)
        print(stderr, PLAIN, "\n");
}
