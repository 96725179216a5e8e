#include "actors/telemetry/spans.h"

#include <string.h>

#include "common/base/limits.h"
#include "common/base/text.h"

#define HELD_BYTES_MAX (16 * MIB)
#define LABEL_BYTES_MAX 256
/* What the allocator and the tables add to each run and each open span, roughly. */
#define OVERHEAD_BYTES 128

struct open_span {
    struct span span;
    /* Finds the span when its ending record does not have its id, as with a tool call's id. */
    const char *match_id;
    struct arena *arena; /* holds it, and its text */
    size_t bytes;
    /* A turn that resumes after its run failed has already been emitted under its own id, so it
     * ends under this one. */
    int64_t resumed_id;
};

struct tracked_run {
    GList link; /* in by_activity */
    char *run;
    GQueue open;           /* of struct opening, oldest first */
    GQueue pending;        /* the same, but not spans yet: lost calls, and prompts with no turn */
    int64_t first_ms;      /* the earliest time that is known of the run */
    int64_t idle_since_ms; /* when it last had something to do, or 0 */
    bool has_finished;
};

struct spans {
    GHashTable *tracks;
    GQueue by_activity; /* quietest first */
    size_t held_bytes, input_bytes_max;
    int64_t forgotten;
    span_handler *on_end;
    void *context;
};

struct spans *spans_create(size_t input_bytes_max, span_handler *on_end, void *context)
{
    struct spans spans = {.tracks = g_hash_table_new(g_str_hash, g_str_equal),
                          .input_bytes_max = input_bytes_max,
                          .on_end = on_end,
                          .context = context};
    return g_memdup2(&spans, sizeof spans);
}

static void release(struct spans *spans, GQueue *queue, struct open_span *open_span)
{
    g_queue_remove(queue, open_span);
    spans->held_bytes -= open_span->bytes;
    arena_destroy(open_span->arena);
}

static void drop_track(struct spans *spans, struct tracked_run *tracked)
{
    while (tracked->open.head)
        release(spans, &tracked->open, tracked->open.head->data);
    while (tracked->pending.head)
        release(spans, &tracked->pending, tracked->pending.head->data);
    g_queue_unlink(&spans->by_activity, &tracked->link);
    g_hash_table_remove(spans->tracks, tracked->run);
    spans->held_bytes -= sizeof *tracked + OVERHEAD_BYTES;
    g_free(tracked->run);
    g_free(tracked);
}

void spans_destroy(struct spans *spans)
{
    if (!spans)
        return;
    while (spans->by_activity.head)
        drop_track(spans, spans->by_activity.head->data);
    g_hash_table_unref(spans->tracks);
    g_free(spans);
}

static const char *keep(struct spans *spans, struct open_span *open_span, const char *text,
                        size_t bytes_max)
{
    if (!text || !bytes_max)
        return NULL;
    size_t size = text_fit(text, bytes_max);
    open_span->bytes += size + OVERHEAD_BYTES / 4;
    spans->held_bytes += size + OVERHEAD_BYTES / 4;
    return arena_bytes(open_span->arena, text, size);
}

static void hold(struct spans *spans, GQueue *queue, struct span span, const char *match_id)
{
    struct arena *arena = arena_create();
    struct open_span *open_span = arena_new(arena, struct open_span, 1);
    *open_span =
        (struct open_span){span, .arena = arena, .bytes = sizeof *open_span + OVERHEAD_BYTES};
    spans->held_bytes += open_span->bytes;
    open_span->match_id = keep(spans, open_span, match_id, LABEL_BYTES_MAX);
    open_span->span.name = keep(spans, open_span, span.name, LABEL_BYTES_MAX);
    open_span->span.agent = keep(spans, open_span, span.agent, LABEL_BYTES_MAX);
    open_span->span.input = keep(spans, open_span, span.input, spans->input_bytes_max);
    g_queue_push_tail(queue, open_span);
}

/* A zero or NULL matches any. */
static struct open_span *find(const GQueue *queue, enum span_kind kind, int64_t id, int64_t parent,
                              const char *match_id)
{
    g_autofree char *kept =
        match_id ? g_strndup(match_id, text_fit(match_id, LABEL_BYTES_MAX)) : NULL;
    for (const GList *at = queue->tail; at; at = at->prev) {
        struct open_span *open_span = at->data;
        const struct span *span = &open_span->span;
        if (span->kind == kind && (!id || span->id == id) && (!parent || span->parent == parent) &&
            (!kept || g_strcmp0(kept, open_span->match_id) == 0))
            return open_span;
    }
    return NULL;
}

static struct span span_at(const struct record *record, enum span_kind kind, const char *name)
{
    return (struct span){.kind = kind,
                         .id = record->run_seq,
                         .parent = kind != SPAN_TURN && record->turn ? record->turn : SPAN_ROOT,
                         .start_ms = record->time,
                         .name = name,
                         .agent = record->agent};
}

static void begin(struct spans *spans, struct tracked_run *tracked, struct span span,
                  const char *match_id, const char *input)
{
    span.input = input;
    hold(spans, &tracked->open, span, match_id);
}

static void emit(struct spans *spans, const struct tracked_run *tracked, struct span span,
                 int64_t end_ms)
{
    span.run = tracked->run;
    span.end_ms = MAX(end_ms, span.start_ms); /* the wall clock can go back */
    spans->on_end(spans->context, &span);
}

/* Ends the span, filling it in from the open span. If that is NULL, its start was not seen. */
static void end(struct spans *spans, struct tracked_run *tracked, struct open_span *open_span,
                struct span span, const struct record *record)
{
    span.end = record;
    if (open_span) {
        span.start_ms = open_span->span.start_ms;
        span.id = open_span->resumed_id ? open_span->resumed_id : span.id;
        span.parent = open_span->span.parent;
        span.input = open_span->span.input;
        span.name = *span.name ? span.name : open_span->span.name;
        span.agent = open_span->span.agent;
        span.provider = span.provider ? span.provider : open_span->span.provider;
    } else if (span.kind != SPAN_CALL && span.kind != SPAN_TOOL) {
        span.start_ms = tracked->first_ms;
        span.start_unseen = true;
    }
    emit(spans, tracked, span, record->time);
    if (open_span)
        release(spans, &tracked->open, open_span);
}

static void abandon(struct spans *spans, struct tracked_run *tracked, struct open_span *open_span,
                    const char *outcome, int64_t now_ms)
{
    open_span->span.id = open_span->resumed_id ? open_span->resumed_id : open_span->span.id;
    open_span->span.outcome = outcome;
    emit(spans, tracked, open_span->span, now_ms);
    release(spans, &tracked->open, open_span);
}

static void end_idle_period(struct spans *spans, struct tracked_run *tracked,
                            const struct record *record, const char *awaited)
{
    if (tracked->idle_since_ms && !find(&tracked->open, SPAN_TURN, 0, 0, NULL) &&
        !find(&tracked->open, SPAN_WAIT, 0, 0, NULL)) {
        struct span span = span_at(record, SPAN_WAIT, awaited);
        span.start_ms = tracked->idle_since_ms;
        span.outcome = "ok";
        span.end = record;
        emit(spans, tracked, span, record->time);
    }
    tracked->idle_since_ms = record->time;
}

/* Keeps the text that the activation's next turn will answer. */
static void hold_prompt(struct spans *spans, struct tracked_run *tracked,
                        const struct record *record, const char *text)
{
    struct open_span *unanswered = find(&tracked->pending, SPAN_TURN, 0, 0, record->activation);
    if (unanswered)
        release(spans, &tracked->pending, unanswered);
    struct span span = span_at(record, SPAN_TURN, "");
    span.input = text;
    hold(spans, &tracked->pending, span, record->activation);
}

static void on_prompt(struct spans *spans, struct tracked_run *tracked, const struct record *record)
{
    if (record->prompt.source != PROMPT_FEEDBACK)
        end_idle_period(spans, tracked, record, prompt_source_names[record->prompt.source]);
    hold_prompt(spans, tracked, record, record->prompt.text);
}

/* After the last "@" in an activation's key comes the id of the tool call that delegated to it, or
 * of the turn of the pipeline that it is a step of. */
static struct span turn_span_at(const struct tracked_run *tracked, const struct record *record)
{
    struct span span = span_at(record, SPAN_TURN, record->agent ? record->agent : "");
    const char *mark = record->activation ? strrchr(record->activation, '@') : NULL;
    int64_t id = mark ? g_ascii_strtoll(mark + 1, NULL, 10) : 0;
    const struct open_span *call = id ? find(&tracked->open, SPAN_TOOL, id, 0, NULL) : NULL;
    if (call)
        span.parent = call->span.parent;
    else if (id && find(&tracked->open, SPAN_TURN, id, 0, NULL))
        span.parent = id;
    return span;
}

static void on_turn_started(struct spans *spans, struct tracked_run *tracked,
                            const struct record *record)
{
    end_idle_period(spans, tracked, record, "worker");
    struct open_span *prompt =
        find(&tracked->pending, SPAN_TURN, record->turn_started.after, 0, NULL);
    begin(spans, tracked, turn_span_at(tracked, record), record->activation,
          prompt ? prompt->span.input : NULL);
    if (prompt)
        release(spans, &tracked->pending, prompt);
}

static void on_turn_resumed(struct spans *spans, struct tracked_run *tracked,
                            const struct record *record)
{
    const struct open_span *run = find(&tracked->open, SPAN_RUN, 0, 0, NULL);
    if (!run || run->span.id == SPAN_ROOT || find(&tracked->open, SPAN_TURN, record->turn, 0, NULL))
        return;
    struct span span = span_at(record, SPAN_TURN, record->agent ? record->agent : "");
    span.id = record->turn;
    begin(spans, tracked, span, NULL, NULL);
    ((struct open_span *)tracked->open.tail->data)->resumed_id = record->run_seq;
}

static void on_turn_finished(struct spans *spans, struct tracked_run *tracked,
                             const struct record *record)
{
    for (struct open_span *tool; (tool = find(&tracked->open, SPAN_TOOL, 0, record->turn, NULL));)
        abandon(spans, tracked, tool, "unfinished", record->time);
    enum finish finish = record->turn_finished.finish;
    struct span span = span_at(record, SPAN_TURN, record->agent ? record->agent : "");
    span.id = record->turn;
    span.outcome = finish_names[finish];
    span.failed = finish != FINISH_DONE && finish != FINISH_INTERRUPTED;
    span.error = record->turn_finished.error;
    end(spans, tracked, find(&tracked->open, SPAN_TURN, span.id, 0, NULL), span, record);
    tracked->idle_since_ms = record->time;
}

static void on_model_call(struct spans *spans, struct tracked_run *tracked,
                          const struct record *record)
{
    const struct record_model_call *call = &record->model_call;
    struct open_span *lost = find(&tracked->pending, SPAN_CALL, call->call, 0, NULL);
    struct span span = span_at(record, lost ? SPAN_LATE_CALL : SPAN_CALL, call->model);
    span.provider = call->provider;
    span.failed = call->lost || call->error;
    span.outcome = call->lost ? "lost" : call->error ? "error" : "ok";
    span.error = call->error;
    if (lost) {
        span.replaced_nanousd = lost->span.replaced_nanousd;
        span.end = record;
        emit(spans, tracked, span, record->time);
        release(spans, &tracked->pending, lost);
        return;
    }
    struct open_span *turn = find(&tracked->open, SPAN_TURN, record->turn, 0, NULL);
    if (turn && !turn->span.provider)
        turn->span.provider = keep(spans, turn, call->provider, LABEL_BYTES_MAX);
    struct open_span *open_span = find(&tracked->open, SPAN_CALL, call->call, 0, NULL);
    span.id = call->call;
    span.start_ms -= MIN(call->duration_ms, record->time);
    span.start_unseen = !open_span && !call->duration_ms;
    tracked->first_ms = MIN(tracked->first_ms, span.start_ms);
    end(spans, tracked, open_span, span, record);
    if (call->lost)
        hold(spans, &tracked->pending,
             (struct span){SPAN_CALL, .id = call->call,
                           .replaced_nanousd = call->unconfirmed_nanousd},
             NULL);
}

static void on_tool_started(struct spans *spans, struct tracked_run *tracked,
                            const struct record *record)
{
    const struct record_tool_started *tool = &record->tool_started;
    struct open_span *earlier = find(&tracked->open, SPAN_TOOL, 0, record->turn, tool->call_id);
    if (earlier)
        abandon(spans, tracked, earlier, "unfinished", record->time);
    begin(spans, tracked, span_at(record, SPAN_TOOL, tool->tool), tool->call_id, tool->arguments);
}

static void on_tool_finished(struct spans *spans, struct tracked_run *tracked,
                             const struct record *record)
{
    const struct record_tool_finished *tool = &record->tool_finished;
    struct span span = span_at(record, SPAN_TOOL, tool->tool);
    span.start_ms -= MIN(tool->duration_ms, record->time);
    span.outcome = outcome_names[tool->outcome];
    span.failed = tool->outcome != OUTCOME_OK;
    tracked->first_ms = MIN(tracked->first_ms, span.start_ms);
    end(spans, tracked, find(&tracked->open, SPAN_TOOL, 0, record->turn, tool->call_id), span,
        record);
}

/* Each participant numbers its own jobs. One ends under its own activation, OWNER/JOB_ID. */
static void on_job_started(struct spans *spans, struct tracked_run *tracked,
                           const struct record *record)
{
    const struct open_span *turn = find(&tracked->open, SPAN_TURN, record->turn, 0, NULL);
    const struct record_job_started *job = &record->job_started;
    g_autofree char *match_id =
        g_strconcat(turn && turn->match_id ? turn->match_id : "", "/", job->job_id, NULL);
    begin(spans, tracked, span_at(record, SPAN_JOB, job->job_id), match_id, job->command);
}

static void on_job_finished(struct spans *spans, struct tracked_run *tracked,
                            const struct record *record)
{
    const struct record_job_finished *job = &record->job_finished;
    struct span span = span_at(record, SPAN_JOB, job->job_id);
    span.parent = SPAN_ROOT; /* its `turn` is the job's own lease */
    span.outcome = job_end_names[job->end];
    span.failed = job->end == JOB_EXITED ? job->exit_status.value != 0 : job->end != JOB_CANCELLED;
    span.error = job->error;
    g_autofree char *ownerless = g_strconcat("/", job->job_id, NULL);
    struct open_span *open_span = find(&tracked->open, SPAN_JOB, 0, 0, record->activation);
    end(spans, tracked, open_span ? open_span : find(&tracked->open, SPAN_JOB, 0, 0, ownerless),
        span, record);
}

static void on_approval_requested(struct spans *spans, struct tracked_run *tracked,
                                  const struct record *record)
{
    const struct record_approval_requested *request = &record->approval_requested;
    const char *name = request->tool ? request->tool : approval_kind_names[request->kind];
    struct span span = span_at(record, SPAN_APPROVAL, name);
    if (request->kind == APPROVAL_REPLY)
        span.parent = SPAN_ROOT; /* the turn is over */
    begin(spans, tracked, span, request->id, NULL);
}

static void end_approval(struct spans *spans, struct tracked_run *tracked,
                         const struct record *record, const char *id, const char *outcome)
{
    struct span span = span_at(record, SPAN_APPROVAL, "");
    span.outcome = outcome;
    end(spans, tracked, find(&tracked->open, SPAN_APPROVAL, 0, 0, id), span, record);
    tracked->idle_since_ms = record->time;
}

static void on_run_started(struct spans *spans, struct tracked_run *tracked,
                           const struct record *record)
{
    struct span span = span_at(record, SPAN_RUN, record->run_started.name);
    span.parent = 0;
    begin(spans, tracked, span, NULL, record->run_started.task);
    tracked->idle_since_ms = record->time;
}

static void on_run_resumed(struct spans *spans, struct tracked_run *tracked,
                           const struct record *record)
{
    struct open_span *pause = find(&tracked->open, SPAN_WAIT, 0, 0, NULL);
    if (pause)
        abandon(spans, tracked, pause, "ok", record->time);
    if (tracked->has_finished)
        begin(spans, tracked, span_at(record, SPAN_RUN, "(resumed)"), NULL, NULL);
    if (pause || tracked->has_finished)
        tracked->idle_since_ms = record->time;
    tracked->has_finished = false;
}

static void on_run_finished(struct spans *spans, struct tracked_run *tracked,
                            const struct record *record)
{
    struct open_span *run = find(&tracked->open, SPAN_RUN, 0, 0, NULL);
    while (tracked->open.tail && tracked->open.tail->data != run)
        abandon(spans, tracked, tracked->open.tail->data, "unfinished", record->time);
    struct span span = span_at(record, SPAN_RUN, "");
    if (!tracked->has_finished) {
        span.id = run ? run->span.id : SPAN_ROOT;
        span.parent = 0;
    } else {
        tracked->first_ms = record->time;
    }
    span.outcome = run_status_names[record->run_finished.status];
    span.failed = record->run_finished.status == RUN_FAILED;
    span.error = record->run_finished.error;
    end(spans, tracked, run, span, record);
    tracked->has_finished = true;
    /* A failed run can be resumed, and a lost call can still be reported. */
    if (!span.failed && !find(&tracked->pending, SPAN_CALL, 0, 0, NULL))
        drop_track(spans, tracked);
}

static struct tracked_run *track_of(struct spans *spans, const struct record *record)
{
    struct tracked_run *tracked = g_hash_table_lookup(spans->tracks, record->run);
    if (tracked) {
        g_queue_unlink(&spans->by_activity, &tracked->link);
    } else {
        tracked = g_new0(struct tracked_run, 1);
        *tracked = (struct tracked_run){{tracked}, g_strdup(record->run), .first_ms = record->time};
        g_hash_table_insert(spans->tracks, tracked->run, tracked);
        spans->held_bytes += sizeof *tracked + OVERHEAD_BYTES;
    }
    g_queue_push_tail_link(&spans->by_activity, &tracked->link);
    return tracked;
}

void spans_feed(struct spans *spans, const struct record *record)
{
    while (spans->held_bytes > HELD_BYTES_MAX) {
        struct tracked_run *quietest = spans->by_activity.head->data;
        spans->forgotten += quietest->open.length;
        drop_track(spans, quietest);
    }
    struct tracked_run *tracked = track_of(spans, record);
    switch (record->type) {
    case RECORD_RUN_STARTED:
        on_run_started(spans, tracked, record);
        break;
    case RECORD_PROMPT:
        on_prompt(spans, tracked, record);
        break;
    case RECORD_TURN_STARTED:
        on_turn_started(spans, tracked, record);
        break;
    case RECORD_DELEGATED:
        hold_prompt(spans, tracked, record, record->delegated.text);
        break;
    case RECORD_PIPELINE_STARTED:
        begin(spans, tracked, turn_span_at(tracked, record), record->activation,
              record->pipeline_started.text);
        break;
    case RECORD_TURN_RESUMED:
        on_turn_resumed(spans, tracked, record);
        break;
    case RECORD_TURN_FINISHED:
        on_turn_finished(spans, tracked, record);
        break;
    case RECORD_CALL_RESERVED:
        begin(spans, tracked, span_at(record, SPAN_CALL, ""), NULL, NULL);
        break;
    case RECORD_MODEL_CALL:
        on_model_call(spans, tracked, record);
        break;
    case RECORD_TOOL_STARTED:
        on_tool_started(spans, tracked, record);
        break;
    case RECORD_TOOL_FINISHED:
        on_tool_finished(spans, tracked, record);
        break;
    case RECORD_JOB_STARTED:
        on_job_started(spans, tracked, record);
        break;
    case RECORD_JOB_FINISHED:
        on_job_finished(spans, tracked, record);
        break;
    case RECORD_APPROVAL_REQUESTED:
        on_approval_requested(spans, tracked, record);
        break;
    case RECORD_APPROVAL_ANSWERED:
        end_approval(spans, tracked, record, record->approval_answered.id,
                     verdict_names[record->approval_answered.verdict]);
        break;
    case RECORD_APPROVAL_VOIDED:
        end_approval(spans, tracked, record, record->approval_voided.id, "voided");
        break;
    case RECORD_RUN_PAUSED:
        if (!find(&tracked->open, SPAN_WAIT, 0, 0, NULL))
            begin(spans, tracked, span_at(record, SPAN_WAIT, "resume"), NULL, NULL);
        break;
    case RECORD_RUN_RESUMED:
        on_run_resumed(spans, tracked, record);
        break;
    case RECORD_RUN_FINISHED:
        on_run_finished(spans, tracked, record);
        break;
    default:
        break;
    }
}

void spans_cut(struct spans *spans, const char *run, int64_t now_ms)
{
    struct tracked_run *tracked = g_hash_table_lookup(spans->tracks, run);
    while (tracked && tracked->open.tail)
        abandon(spans, tracked, tracked->open.tail->data, "open", now_ms);
}

int64_t spans_forgotten(const struct spans *spans)
{
    return spans->forgotten;
}
