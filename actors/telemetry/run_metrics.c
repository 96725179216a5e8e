#include "actors/telemetry/run_metrics.h"

#include "actors/telemetry/series.h"
#include "actors/telemetry/spans.h"
#include "common/base/money.h"
#include "common/pipeline/pipeline.h"

#define MS_PER_S 1000

enum family_id {
    RUNS_STARTED,
    RUNS_FINISHED,
    RUNS_PAUSED,
    RUN_SECONDS,
    TURNS,
    TURN_SECONDS,
    CALLS,
    CALL_SECONDS,
    TOKENS,
    COST,
    UNCONFIRMED,
    UNPRICED,
    TOOLS,
    TOOL_SECONDS,
    JOBS,
    JOB_SECONDS,
    APPROVALS,
    APPROVAL_SECONDS,
    WAIT_SECONDS,
    DEATHS,
    BUDGET_EVENTS,
    /* The rest come from the snapshot. */
    BROKER_UP,
    JOURNAL_SEQ,
    RUNS,
    QUEUE_DEPTH,
    WORKERS,
    SLOTS,
    SLOTS_BUSY,
    ACTORS,
    BUDGET_MAX,
    BUDGET_SPENT,
    BUDGET_UNCONFIRMED,
    BUDGET_HELD,
    BUDGET_LEFT,
    BUDGETS_OMITTED,
    SPANS_SENT,
    SPANS_QUEUED,
    SPANS_DROPPED,
    FAMILY_COUNT,
};

// clang-format off
static const struct family families[FAMILY_COUNT] = {
    [RUNS_STARTED] = {"troupe_runs_started_total", COUNTER, "Runs submitted.", {"pipeline"}, 1},
    [RUNS_FINISHED] = {"troupe_runs_finished_total", COUNTER, "Ends of runs.", {"status"}},
    [RUNS_PAUSED] = {"troupe_runs_paused_total", COUNTER, "Pauses of runs.", {"reason"}},
    [RUN_SECONDS] = {"troupe_run_duration_seconds", HISTOGRAM,
        "From a run's submission to its end.", {"pipeline"}, 1, MS_PER_S},
    [TURNS] = {"troupe_turns_total", COUNTER, "Turns that have ended.", {"agent", "finish"}, 1},
    [TURN_SECONDS] = {"troupe_turn_duration_seconds", HISTOGRAM,
        "From a turn's start to its end.", {"agent"}, 1, MS_PER_S},
    [CALLS] = {"troupe_model_calls_total", COUNTER,
        "Attempts at model calls.", {"provider", "model", "outcome"}, 2},
    [CALL_SECONDS] = {"troupe_model_call_duration_seconds", HISTOGRAM,
        "Of attempts that were not lost.", {"provider", "model"}, 2, MS_PER_S},
    [TOKENS] = {"troupe_tokens_total", COUNTER,
        "Tokens billed. The types do not overlap.", {"provider", "model", "type"}, 2},
    [COST] = {"troupe_cost_usd_total", COUNTER,
        "Confirmed cost.", {"provider", "model", "agent"}, 3, NANOUSD_PER_USD},
    [UNCONFIRMED] = {"troupe_unconfirmed_usd", GAUGE,
        "The most that calls with no report of usage can have cost.", {"provider", "model"}, 2,
        NANOUSD_PER_USD},
    [UNPRICED] = {"troupe_unpriced_calls_total", COUNTER,
        "Calls whose cost is unknown and has no bound.", {"provider", "model"}, 2},
    [TOOLS] = {"troupe_tool_calls_total", COUNTER,
        "Tool calls, run or not.", {"tool", "outcome"}, 1},
    [TOOL_SECONDS] = {"troupe_tool_duration_seconds", HISTOGRAM,
        "Of tool calls that ran to an end.", {"tool"}, 1, MS_PER_S},
    [JOBS] = {"troupe_jobs_total", COUNTER, "Background jobs that have ended.", {"end"}},
    [JOB_SECONDS] = {"troupe_job_duration_seconds", HISTOGRAM,
        "Of background jobs.", {NULL}, 0, MS_PER_S},
    [APPROVALS] = {"troupe_approvals_total", COUNTER,
        "Requests for approval that were closed.", {"verdict"}},
    [APPROVAL_SECONDS] = {"troupe_approval_wait_seconds", HISTOGRAM,
        "From a request for approval to its close.", {NULL}, 0, MS_PER_S},
    [WAIT_SECONDS] = {"troupe_wait_seconds", HISTOGRAM,
        "Time between turns, by what ended it.", {"until"}, 0, MS_PER_S},
    [DEATHS] = {"troupe_actor_deaths_total", COUNTER, "Actors that died at work."},
    [BUDGET_EVENTS] = {"troupe_budget_events_total", COUNTER,
        "Budgets that reached a threshold.", {"type"}},
    [BROKER_UP] = {"troupe_broker_up", GAUGE, "1 if the broker answered."},
    [JOURNAL_SEQ] = {"troupe_journal_records_total", COUNTER, "Records ever journaled."},
    [RUNS] = {"troupe_runs", GAUGE, "Runs in the journal.", {"status"}},
    [QUEUE_DEPTH] = {"troupe_queue_depth", GAUGE, "Runs that are queued."},
    [WORKERS] = {"troupe_workers", GAUGE, "Workers that have joined.", {"state"}},
    [SLOTS] = {"troupe_worker_slots", GAUGE, "Slots offered.", {"worker"}, 1},
    [SLOTS_BUSY] = {"troupe_worker_busy_slots", GAUGE, "Slots in use.", {"worker"}, 1},
    [ACTORS] = {"troupe_actors", GAUGE, "Actor processes.", {"kind", "state"}, 1},
    [BUDGET_MAX] = {"troupe_budget_max_usd", GAUGE,
        "A shared budget's ceiling.", {"budget"}, 1, NANOUSD_PER_USD},
    [BUDGET_SPENT] = {"troupe_budget_spent_usd", GAUGE,
        "Spent in its present period.", {"budget"}, 1, NANOUSD_PER_USD},
    [BUDGET_UNCONFIRMED] = {"troupe_budget_unconfirmed_usd", GAUGE,
        "Perhaps spent in its present period.", {"budget"}, 1, NANOUSD_PER_USD},
    [BUDGET_HELD] = {"troupe_budget_held_usd", GAUGE,
        "Reserved for calls in flight.", {"budget"}, 1, NANOUSD_PER_USD},
    [BUDGET_LEFT] = {"troupe_budget_left_usd", GAUGE,
        "What can still be reserved.", {"budget"}, 1, NANOUSD_PER_USD},
    [BUDGETS_OMITTED] = {"troupe_budgets_omitted", GAUGE, "Budgets too many to list."},
    [SPANS_SENT] = {"troupe_spans_sent_total", COUNTER, "Spans that the collector took."},
    [SPANS_QUEUED] = {"troupe_spans_queued", GAUGE, "Spans that wait to be sent."},
    [SPANS_DROPPED] = {"troupe_spans_dropped_total", COUNTER, "Spans given up.", {"reason"}},
};
// clang-format on

struct metrics {
    struct spans *spans;
    struct series *series;
};

static void count_spending(struct series *series, const struct span *span)
{
    const struct record_model_call *call = &span->end->model_call;
    const char *provider = call->provider, *model = call->model;
    const struct usage *usage = call->usage;
    if (usage) {
        int64_t fresh =
            usage->input_tokens - usage->cached_input_tokens - usage->cache_write_tokens;
        series_add(series, TOKENS, LABELS(provider, model, "input"), MAX(fresh, 0));
        series_add(series, TOKENS, LABELS(provider, model, "cache_read"),
                   usage->cached_input_tokens);
        series_add(series, TOKENS, LABELS(provider, model, "cache_write"),
                   usage->cache_write_tokens);
        series_add(series, TOKENS, LABELS(provider, model, "output"), usage->output_tokens);
    }
    series_add(series, COST, LABELS(provider, model, span->agent), call->cost_nanousd.value);
    series_add(series, UNCONFIRMED, LABELS(provider, model),
               call->unconfirmed_nanousd - span->replaced_nanousd);
    if (span->kind == SPAN_CALL && !call->cost_nanousd.known && !call->unconfirmed_nanousd)
        series_add(series, UNPRICED, LABELS(provider, model), 1);
}

static void time_span(struct series *series, enum family_id family, struct labels labels,
                      const struct span *span)
{
    if (!span->start_unseen)
        series_add(series, family, labels, span->end_ms - span->start_ms);
}

static void on_span(void *context, const struct span *span)
{
    struct series *series = context;
    if (!span->end && span->kind != SPAN_WAIT)
        return;
    switch (span->kind) {
    case SPAN_RUN:
        series_add(series, RUNS_FINISHED, LABELS(span->outcome), 1);
        if (span->id == SPAN_ROOT)
            time_span(series, RUN_SECONDS, LABELS(span->name), span);
        break;
    case SPAN_TURN:
        series_add(series, TURNS, LABELS(span->name, span->outcome), 1);
        time_span(series, TURN_SECONDS, LABELS(span->name), span);
        break;
    case SPAN_CALL:
        series_add(series, CALLS, LABELS(span->provider, span->name, span->outcome), 1);
        if (!span->end->model_call.lost)
            time_span(series, CALL_SECONDS, LABELS(span->provider, span->name), span);
        count_spending(series, span);
        break;
    case SPAN_LATE_CALL:
        count_spending(series, span);
        break;
    case SPAN_TOOL:
        series_add(series, TOOLS, LABELS(span->name, span->outcome), 1);
        if (span->end->tool_finished.outcome <= OUTCOME_FAILED)
            time_span(series, TOOL_SECONDS, LABELS(span->name), span);
        break;
    case SPAN_JOB:
        series_add(series, JOBS, LABELS(span->outcome), 1);
        time_span(series, JOB_SECONDS, NO_LABELS, span);
        break;
    case SPAN_APPROVAL:
        series_add(series, APPROVALS, LABELS(span->outcome), 1);
        time_span(series, APPROVAL_SECONDS, NO_LABELS, span);
        break;
    default:
        time_span(series, WAIT_SECONDS, LABELS(span->name), span);
    }
}

struct metrics *metrics_create(void)
{
    struct metrics *metrics = g_new0(struct metrics, 1);
    struct series *series = metrics->series = series_create(families, FAMILY_COUNT);
    metrics->spans = spans_create(0, on_span, series);
    /* Prometheus sees no increase in a counter's first sample, and these are the ones to alert on.
     */
    for (enum run_status status = RUN_DONE; status <= RUN_CANCELLED; status++)
        series_add(series, RUNS_FINISHED, LABELS(run_status_names[status]), 0);
    for (const char *const *reason = pause_reason_names + 1; *reason; reason++)
        series_add(series, RUNS_PAUSED, LABELS(*reason), 0);
    series_add(series, BUDGET_EVENTS, LABELS("warning"), 0);
    series_add(series, BUDGET_EVENTS, LABELS("exceeded"), 0);
    series_add(series, DEATHS, NO_LABELS, 0);
    return metrics;
}

void metrics_destroy(struct metrics *metrics)
{
    if (!metrics)
        return;
    spans_destroy(metrics->spans);
    series_destroy(metrics->series);
    g_free(metrics);
}

void metrics_feed(struct metrics *metrics, const struct record *record)
{
    struct series *series = metrics->series;
    if (record->type == RECORD_RUN_STARTED)
        series_add(series, RUNS_STARTED, LABELS(record->run_started.name), 1);
    else if (record->type == RECORD_RUN_PAUSED)
        series_add(series, RUNS_PAUSED, LABELS(pause_reason_names[record->run_paused.reason]), 1);
    else if (record->type == RECORD_ACTOR_DIED)
        series_add(series, DEATHS, NO_LABELS, 1);
    else if (record->type == RECORD_BUDGET_WARNING)
        series_add(series, BUDGET_EVENTS, LABELS("warning"), 1);
    else if (record->type == RECORD_BUDGET_EXCEEDED)
        series_add(series, BUDGET_EVENTS, LABELS("exceeded"), 1);
    spans_feed(metrics->spans, record);
}

static void add_workers(struct series *series, const struct msg_state *state)
{
    series_add(series, WORKERS, LABELS("active"), 0);
    series_add(series, WORKERS, LABELS("draining"), 0);
    EACH (worker, state->workers) {
        /* Private workers come and go with commands, each under a new name. */
        const char *name = worker->workspace_id ? worker->name : "(private)";
        series_add(series, WORKERS, LABELS(worker->draining ? "draining" : "active"), 1);
        series_add(series, SLOTS, LABELS(name), worker->slots);
        series_add(series, SLOTS_BUSY, LABELS(name), worker->busy);
    }
    EACH (actor, state->actors)
        series_add(series, ACTORS, LABELS(actor->kind, actor->run ? "busy" : "warm"), 1);
}

static void add_amount(struct series *series, enum family_id family, const char *budget,
                       struct maybe_real usd)
{
    int64_t nanousd = 0;
    if (usd.known && !money_from_usd(MAX(usd.value, 0), &nanousd))
        nanousd = NANOUSD_MAX;
    if (usd.known)
        series_add(series, family, LABELS(budget), nanousd);
}

/* Budgets past the limit on series are left out, batches' budgets first. They are not merged into
 * "(other)", because a sum of ceilings would mean nothing. */
static void add_budgets(struct series *series, struct budget_row_list budgets)
{
    int64_t count = 0;
    for (int of_batch = 0; of_batch <= 1; of_batch++)
        EACH (budget, budgets) {
            if (g_str_has_prefix(budget->name, BATCH_PREFIX) != of_batch || ++count > SERIES_MAX)
                continue;
            add_amount(series, BUDGET_MAX, budget->name, budget->max_usd);
            add_amount(series, BUDGET_SPENT, budget->name, budget->spent_usd);
            add_amount(series, BUDGET_UNCONFIRMED, budget->name, budget->unconfirmed_usd);
            add_amount(series, BUDGET_HELD, budget->name, budget->held_usd);
            add_amount(series, BUDGET_LEFT, budget->name, budget->left_usd);
        }
    series_add(series, BUDGETS_OMITTED, NO_LABELS, MAX(count - SERIES_MAX, 0));
}

void metrics_render(const struct metrics *metrics, const struct metrics_snapshot *snapshot,
                    GString *out)
{
    g_autoptr(Series) now = series_create(families, FAMILY_COUNT);
    series_add(now, BROKER_UP, NO_LABELS, snapshot->state != NULL);
    if (snapshot->state) {
        series_add(now, JOURNAL_SEQ, NO_LABELS, snapshot->state->seq);
        for (enum run_status status = RUN_QUEUED; status <= RUN_CANCELLED; status++)
            series_add(now, RUNS, LABELS(run_status_names[status]), snapshot->runs[status]);
        series_add(now, QUEUE_DEPTH, NO_LABELS, snapshot->runs[RUN_QUEUED]);
        add_workers(now, snapshot->state);
        add_budgets(now, snapshot->budgets);
    }
    series_add(now, SPANS_SENT, NO_LABELS, snapshot->traces.sent);
    series_add(now, SPANS_QUEUED, NO_LABELS, snapshot->traces.queued);
    series_add(now, SPANS_DROPPED, LABELS("overflowed"), snapshot->traces.overflowed);
    series_add(now, SPANS_DROPPED, LABELS("rejected"), snapshot->traces.rejected);
    series_add(now, SPANS_DROPPED, LABELS("forgotten"), snapshot->traces.forgotten);
    series_render(metrics->series, out);
    series_render(now, out);
}
