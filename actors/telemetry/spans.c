#include "actors/telemetry/spans.h"

#include "common/base/limits.h"
#include "common/base/text.h"

#define HELD_BYTES_MAX (16 * MIB)
#define LABEL_BYTES_MAX 256
/* What the allocator and the tables add to each run and each open span, roughly. */
#define OVERHEAD_BYTES 128

struct opening {
    struct span span;
    const char *key;     /* tells it from others of its kind and parent, where its id cannot */
    struct arena *arena; /* holds it, and its text */
    size_t bytes;
    int64_t sequel_id; /* of a turn whose own id has already ended with a failed run */
};

struct track {
    GList link; /* in by_activity */
    char *run;
    GQueue open;      /* of struct opening, oldest first */
    GQueue pending;   /* the same, but not spans yet: lost calls, and prompts with no turn */
    int64_t first_ms; /* the earliest time that is known of the run */
    int64_t rest_ms;  /* when it last had something to do, or 0 */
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

static void release(struct spans *spans, GQueue *queue, struct opening *opening)
{
    g_queue_remove(queue, opening);
    spans->held_bytes -= opening->bytes;
    arena_destroy(opening->arena);
}

static void drop_track(struct spans *spans, struct track *track)
{
    while (track->open.head)
        release(spans, &track->open, track->open.head->data);
    while (track->pending.head)
        release(spans, &track->pending, track->pending.head->data);
    g_queue_unlink(&spans->by_activity, &track->link);
    g_hash_table_remove(spans->tracks, track->run);
    spans->held_bytes -= sizeof *track + OVERHEAD_BYTES;
    g_free(track->run);
    g_free(track);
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

static const char *keep(struct spans *spans, struct opening *opening, const char *text,
                        size_t bytes_max)
{
    if (!text || !bytes_max)
        return NULL;
    size_t size = text_fit(text, bytes_max);
    opening->bytes += size + OVERHEAD_BYTES / 4;
    spans->held_bytes += size + OVERHEAD_BYTES / 4;
    return arena_bytes(opening->arena, text, size);
}

static void hold(struct spans *spans, GQueue *queue, struct span span, const char *key)
{
    struct arena *arena = arena_create();
    struct opening *opening = arena_new(arena, struct opening, 1);
    *opening = (struct opening){span, .arena = arena, .bytes = sizeof *opening + OVERHEAD_BYTES};
    spans->held_bytes += opening->bytes;
    opening->key = keep(spans, opening, key, LABEL_BYTES_MAX);
    opening->span.name = keep(spans, opening, span.name, LABEL_BYTES_MAX);
    opening->span.agent = keep(spans, opening, span.agent, LABEL_BYTES_MAX);
    opening->span.input = keep(spans, opening, span.input, spans->input_bytes_max);
    g_queue_push_tail(queue, opening);
}

/* A zero or NULL matches any. */
static struct opening *find(const GQueue *queue, enum span_kind kind, int64_t id, int64_t parent,
                            const char *key)
{
    g_autofree char *kept = key ? g_strndup(key, text_fit(key, LABEL_BYTES_MAX)) : NULL;
    for (const GList *at = queue->tail; at; at = at->prev) {
        struct opening *opening = at->data;
        const struct span *span = &opening->span;
        if (span->kind == kind && (!id || span->id == id) && (!parent || span->parent == parent) &&
            (!kept || g_strcmp0(kept, opening->key) == 0))
            return opening;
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

static void begin(struct spans *spans, struct track *track, struct span span, const char *key,
                  const char *input)
{
    span.input = input;
    hold(spans, &track->open, span, key);
}

static void emit(struct spans *spans, const struct track *track, struct span span, int64_t end_ms)
{
    span.run = track->run;
    span.end_ms = MAX(end_ms, span.start_ms); /* the wall clock can go back */
    spans->on_end(spans->context, &span);
}

/* Ends the span with what its opening knows, or without one as having begun out of sight. */
static void end(struct spans *spans, struct track *track, struct opening *opening, struct span span,
                const struct record *record)
{
    span.end = record;
    if (opening) {
        span.start_ms = opening->span.start_ms;
        span.id = opening->sequel_id ? opening->sequel_id : span.id;
        span.parent = opening->span.parent;
        span.input = opening->span.input;
        span.name = *span.name ? span.name : opening->span.name;
        span.agent = opening->span.agent;
        span.provider = span.provider ? span.provider : opening->span.provider;
    } else if (span.kind != SPAN_CALL && span.kind != SPAN_TOOL) {
        span.start_ms = track->first_ms;
        span.start_unseen = true;
    }
    emit(spans, track, span, record->time);
    if (opening)
        release(spans, &track->open, opening);
}

static void abandon(struct spans *spans, struct track *track, struct opening *opening,
                    const char *outcome, int64_t now_ms)
{
    opening->span.id = opening->sequel_id ? opening->sequel_id : opening->span.id;
    opening->span.outcome = outcome;
    emit(spans, track, opening->span, now_ms);
    release(spans, &track->open, opening);
}

static void end_rest(struct spans *spans, struct track *track, const struct record *record,
                     const char *awaited)
{
    if (track->rest_ms && !find(&track->open, SPAN_TURN, 0, 0, NULL) &&
        !find(&track->open, SPAN_WAIT, 0, 0, NULL)) {
        struct span span = span_at(record, SPAN_WAIT, awaited);
        span.start_ms = track->rest_ms;
        span.outcome = "ok";
        span.end = record;
        emit(spans, track, span, record->time);
    }
    track->rest_ms = record->time;
}

static void on_prompt(struct spans *spans, struct track *track, const struct record *record)
{
    if (record->prompt.source != PROMPT_FEEDBACK)
        end_rest(spans, track, record, prompt_source_names[record->prompt.source]);
    struct opening *unanswered = find(&track->pending, SPAN_TURN, 0, 0, record->activation);
    if (unanswered)
        release(spans, &track->pending, unanswered);
    struct span span = span_at(record, SPAN_TURN, "");
    span.input = record->prompt.text;
    hold(spans, &track->pending, span, record->activation);
}

static void on_turn_started(struct spans *spans, struct track *track, const struct record *record)
{
    end_rest(spans, track, record, "worker");
    struct opening *prompt = find(&track->pending, SPAN_TURN, record->turn_started.after, 0, NULL);
    begin(spans, track, span_at(record, SPAN_TURN, record->agent ? record->agent : ""),
          record->activation, prompt ? prompt->span.input : NULL);
    if (prompt)
        release(spans, &track->pending, prompt);
}

static void on_turn_resumed(struct spans *spans, struct track *track, const struct record *record)
{
    const struct opening *run = find(&track->open, SPAN_RUN, 0, 0, NULL);
    if (!run || run->span.id == SPAN_ROOT || find(&track->open, SPAN_TURN, record->turn, 0, NULL))
        return;
    struct span span = span_at(record, SPAN_TURN, record->agent ? record->agent : "");
    span.id = record->turn;
    begin(spans, track, span, NULL, NULL);
    ((struct opening *)track->open.tail->data)->sequel_id = record->run_seq;
}

static void on_turn_finished(struct spans *spans, struct track *track, const struct record *record)
{
    for (struct opening *tool; (tool = find(&track->open, SPAN_TOOL, 0, record->turn, NULL));)
        abandon(spans, track, tool, "unfinished", record->time);
    enum finish finish = record->turn_finished.finish;
    struct span span = span_at(record, SPAN_TURN, record->agent ? record->agent : "");
    span.id = record->turn;
    span.outcome = finish_names[finish];
    span.failed = finish != FINISH_DONE && finish != FINISH_INTERRUPTED;
    span.error = record->turn_finished.error;
    end(spans, track, find(&track->open, SPAN_TURN, span.id, 0, NULL), span, record);
    track->rest_ms = record->time;
}

static void on_model_call(struct spans *spans, struct track *track, const struct record *record)
{
    const struct record_model_call *call = &record->model_call;
    struct opening *lost = find(&track->pending, SPAN_CALL, call->call, 0, NULL);
    struct span span = span_at(record, lost ? SPAN_LATE_CALL : SPAN_CALL, call->model);
    span.provider = call->provider;
    span.failed = call->lost || call->error;
    span.outcome = call->lost ? "lost" : call->error ? "error" : "ok";
    span.error = call->error;
    if (lost) {
        span.replaced_nanousd = lost->span.replaced_nanousd;
        span.end = record;
        emit(spans, track, span, record->time);
        release(spans, &track->pending, lost);
        return;
    }
    struct opening *turn = find(&track->open, SPAN_TURN, record->turn, 0, NULL);
    if (turn && !turn->span.provider)
        turn->span.provider = keep(spans, turn, call->provider, LABEL_BYTES_MAX);
    struct opening *opening = find(&track->open, SPAN_CALL, call->call, 0, NULL);
    span.id = call->call;
    span.start_ms -= MIN(call->duration_ms, record->time);
    span.start_unseen = !opening && !call->duration_ms;
    track->first_ms = MIN(track->first_ms, span.start_ms);
    end(spans, track, opening, span, record);
    if (call->lost)
        hold(spans, &track->pending,
             (struct span){SPAN_CALL, .id = call->call,
                           .replaced_nanousd = call->unconfirmed_nanousd},
             NULL);
}

static void on_tool_started(struct spans *spans, struct track *track, const struct record *record)
{
    const struct record_tool_started *tool = &record->tool_started;
    struct opening *earlier = find(&track->open, SPAN_TOOL, 0, record->turn, tool->call_id);
    if (earlier)
        abandon(spans, track, earlier, "unfinished", record->time);
    begin(spans, track, span_at(record, SPAN_TOOL, tool->tool), tool->call_id, tool->arguments);
}

static void on_tool_finished(struct spans *spans, struct track *track, const struct record *record)
{
    const struct record_tool_finished *tool = &record->tool_finished;
    struct span span = span_at(record, SPAN_TOOL, tool->tool);
    span.start_ms -= MIN(tool->duration_ms, record->time);
    span.outcome = outcome_names[tool->outcome];
    span.failed = tool->outcome != OUTCOME_OK;
    track->first_ms = MIN(track->first_ms, span.start_ms);
    end(spans, track, find(&track->open, SPAN_TOOL, 0, record->turn, tool->call_id), span, record);
}

/* Each participant numbers its own jobs. One ends under its own activation, OWNER/JOB_ID. */
static void on_job_started(struct spans *spans, struct track *track, const struct record *record)
{
    const struct opening *turn = find(&track->open, SPAN_TURN, record->turn, 0, NULL);
    const struct record_job_started *job = &record->job_started;
    g_autofree char *key = g_strconcat(turn && turn->key ? turn->key : "", "/", job->job_id, NULL);
    begin(spans, track, span_at(record, SPAN_JOB, job->job_id), key, job->command);
}

static void on_job_finished(struct spans *spans, struct track *track, const struct record *record)
{
    const struct record_job_finished *job = &record->job_finished;
    struct span span = span_at(record, SPAN_JOB, job->job_id);
    span.parent = SPAN_ROOT; /* its `turn` is the job's own lease */
    span.outcome = job_end_names[job->end];
    span.failed = job->end == JOB_EXITED ? job->exit_status.value != 0 : job->end != JOB_CANCELLED;
    span.error = job->error;
    g_autofree char *ownerless = g_strconcat("/", job->job_id, NULL);
    struct opening *opening = find(&track->open, SPAN_JOB, 0, 0, record->activation);
    end(spans, track, opening ? opening : find(&track->open, SPAN_JOB, 0, 0, ownerless), span,
        record);
}

static void on_approval_requested(struct spans *spans, struct track *track,
                                  const struct record *record)
{
    const struct record_approval_requested *request = &record->approval_requested;
    const char *name = request->tool ? request->tool : approval_kind_names[request->kind];
    struct span span = span_at(record, SPAN_APPROVAL, name);
    if (request->kind == APPROVAL_REPLY)
        span.parent = SPAN_ROOT; /* the turn is over */
    begin(spans, track, span, request->id, NULL);
}

static void end_approval(struct spans *spans, struct track *track, const struct record *record,
                         const char *id, const char *outcome)
{
    struct span span = span_at(record, SPAN_APPROVAL, "");
    span.outcome = outcome;
    end(spans, track, find(&track->open, SPAN_APPROVAL, 0, 0, id), span, record);
    track->rest_ms = record->time;
}

static void on_run_started(struct spans *spans, struct track *track, const struct record *record)
{
    struct span span = span_at(record, SPAN_RUN, record->run_started.name);
    span.parent = 0;
    begin(spans, track, span, NULL, record->run_started.task);
    track->rest_ms = record->time;
}

static void on_run_resumed(struct spans *spans, struct track *track, const struct record *record)
{
    struct opening *pause = find(&track->open, SPAN_WAIT, 0, 0, NULL);
    if (pause)
        abandon(spans, track, pause, "ok", record->time);
    if (track->has_finished)
        begin(spans, track, span_at(record, SPAN_RUN, "(resumed)"), NULL, NULL);
    if (pause || track->has_finished)
        track->rest_ms = record->time;
    track->has_finished = false;
}

static void on_run_finished(struct spans *spans, struct track *track, const struct record *record)
{
    struct opening *run = find(&track->open, SPAN_RUN, 0, 0, NULL);
    while (track->open.tail && track->open.tail->data != run)
        abandon(spans, track, track->open.tail->data, "unfinished", record->time);
    struct span span = span_at(record, SPAN_RUN, "");
    if (!track->has_finished) {
        span.id = run ? run->span.id : SPAN_ROOT;
        span.parent = 0;
    } else {
        track->first_ms = record->time;
    }
    span.outcome = run_status_names[record->run_finished.status];
    span.failed = record->run_finished.status == RUN_FAILED;
    span.error = record->run_finished.error;
    end(spans, track, run, span, record);
    track->has_finished = true;
    /* A failed run can be resumed, and a lost call can still be reported. */
    if (!span.failed && !find(&track->pending, SPAN_CALL, 0, 0, NULL))
        drop_track(spans, track);
}

static struct track *track_of(struct spans *spans, const struct record *record)
{
    struct track *track = g_hash_table_lookup(spans->tracks, record->run);
    if (track) {
        g_queue_unlink(&spans->by_activity, &track->link);
    } else {
        track = g_new0(struct track, 1);
        *track = (struct track){{track}, g_strdup(record->run), .first_ms = record->time};
        g_hash_table_insert(spans->tracks, track->run, track);
        spans->held_bytes += sizeof *track + OVERHEAD_BYTES;
    }
    g_queue_push_tail_link(&spans->by_activity, &track->link);
    return track;
}

void spans_feed(struct spans *spans, const struct record *record)
{
    while (spans->held_bytes > HELD_BYTES_MAX) {
        struct track *quietest = spans->by_activity.head->data;
        spans->forgotten += quietest->open.length;
        drop_track(spans, quietest);
    }
    struct track *track = track_of(spans, record);
    switch (record->type) {
    case RECORD_RUN_STARTED:
        on_run_started(spans, track, record);
        break;
    case RECORD_PROMPT:
        on_prompt(spans, track, record);
        break;
    case RECORD_TURN_STARTED:
        on_turn_started(spans, track, record);
        break;
    case RECORD_TURN_RESUMED:
        on_turn_resumed(spans, track, record);
        break;
    case RECORD_TURN_FINISHED:
        on_turn_finished(spans, track, record);
        break;
    case RECORD_CALL_RESERVED:
        begin(spans, track, span_at(record, SPAN_CALL, ""), NULL, NULL);
        break;
    case RECORD_MODEL_CALL:
        on_model_call(spans, track, record);
        break;
    case RECORD_TOOL_STARTED:
        on_tool_started(spans, track, record);
        break;
    case RECORD_TOOL_FINISHED:
        on_tool_finished(spans, track, record);
        break;
    case RECORD_JOB_STARTED:
        on_job_started(spans, track, record);
        break;
    case RECORD_JOB_FINISHED:
        on_job_finished(spans, track, record);
        break;
    case RECORD_APPROVAL_REQUESTED:
        on_approval_requested(spans, track, record);
        break;
    case RECORD_APPROVAL_ANSWERED:
        end_approval(spans, track, record, record->approval_answered.id,
                     verdict_names[record->approval_answered.verdict]);
        break;
    case RECORD_APPROVAL_VOIDED:
        end_approval(spans, track, record, record->approval_voided.id, "voided");
        break;
    case RECORD_RUN_PAUSED:
        if (!find(&track->open, SPAN_WAIT, 0, 0, NULL))
            begin(spans, track, span_at(record, SPAN_WAIT, "resume"), NULL, NULL);
        break;
    case RECORD_RUN_RESUMED:
        on_run_resumed(spans, track, record);
        break;
    case RECORD_RUN_FINISHED:
        on_run_finished(spans, track, record);
        break;
    default:
        break;
    }
}

void spans_cut(struct spans *spans, const char *run, int64_t now_ms)
{
    struct track *track = g_hash_table_lookup(spans->tracks, run);
    while (track && track->open.tail)
        abandon(spans, track, track->open.tail->data, "open", now_ms);
}

int64_t spans_forgotten(const struct spans *spans)
{
    return spans->forgotten;
}
