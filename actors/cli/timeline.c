#include "actors/cli/timeline.h"

#include <inttypes.h>

#include "actors/cli/describe.h"
#include "actors/cli/print.h"
#include "actors/cli/table.h"
#include "actors/telemetry/spans.h"
#include "common/base/clock.h"
#include "common/base/each.h"
#include "common/base/money.h"

/* With two durations of 11 columns, a cost of 12 and the gaps, these make 80. */
#define LABEL_COLUMNS 28
#define BAR_COLUMNS 10
#define COST_COLUMNS 12
#define TOTAL_LABEL_COLUMNS 24

/* A longer timeline shows only its first, last, slowest and most expensive rows. */
#define ROWS_WHOLE_MAX 40
#define END_ROWS 8
#define RANKED_ROWS 5
#define WAIT_MS_MIN 250

/* One span, or the total of those with one title. */
struct row {
    enum span_kind kind;
    int64_t id, parent;
    int64_t start_ms, took_ms;
    const char *title, *outcome;
    struct spending spending;
    int64_t count;
    struct row *turn; /* that it is part of or works for, or NULL */
    bool is_shown;
};

struct timeline {
    struct arena *arena;
    GStringChunk *titles;
    GPtrArray *rows;
    GHashTable *by_id; /* turns and calls */
    int64_t start_ms, end_ms;
    /* While the history is read. */
    struct spans *spans;
    bool is_stopping; /* a call that ends with no reply now was cut off by troupe */
};

static const char *title_of(struct timeline *timeline, const struct span *span)
{
    static const char *const words[SPAN_KIND_COUNT] = {
        [SPAN_TURN] = "turn ", [SPAN_CALL] = "model ",    [SPAN_TOOL] = "tool ",
        [SPAN_JOB] = "",       [SPAN_WAIT] = "wait for ", [SPAN_APPROVAL] = "approval "};
    g_autofree char *title =
        g_strconcat(span_is_summary(span) ? "summary by " : words[span->kind], span->name, NULL);
    return g_string_chunk_insert_const(timeline->titles, g_strchomp(title));
}

static const char *outcome_of(const struct timeline *timeline, const struct span *span)
{
    if (span->failed && span->kind == SPAN_JOB && g_str_equal(span->outcome, "exited"))
        return "failed";
    if (timeline->is_stopping && span->kind == SPAN_CALL && g_str_equal(span->outcome, "error"))
        return "interrupted";
    return span->outcome;
}

static void on_span(void *context, const struct span *span)
{
    struct timeline *timeline = context;
    int64_t took_ms = span->end_ms - span->start_ms;
    if (span->kind == SPAN_RUN || (span->kind == SPAN_WAIT && took_ms < WAIT_MS_MIN))
        return;
    if (span->kind == SPAN_LATE_CALL) {
        struct row *lost = g_hash_table_lookup(timeline->by_id, &span->end->model_call.call);
        lost->outcome = "late";
        lost->spending = (struct spending){0};
        spending_add_call(&lost->spending, &span->end->model_call);
        return;
    }
    struct row *row = arena_new(timeline->arena, struct row, 1);
    *row = (struct row){span->kind,
                        span->id,
                        span->parent,
                        span->start_ms,
                        took_ms,
                        title_of(timeline, span),
                        outcome_of(timeline, span)};
    if (span->kind == SPAN_CALL && span->end)
        spending_add_call(&row->spending, &span->end->model_call);
    if (span->kind == SPAN_CALL || span->kind == SPAN_TURN)
        g_hash_table_replace(timeline->by_id, &row->id, row);
    g_ptr_array_add(timeline->rows, row);
}

static void on_record(void *context, const struct record *record)
{
    struct timeline *timeline = context;
    timeline->start_ms = timeline->start_ms ? timeline->start_ms : record->time;
    timeline->end_ms = record->time;
    if (record->type == RECORD_RUN_STOPPING ||
        (record->type == RECORD_TURN_HALTED && record->turn_halted.finish == FINISH_INTERRUPTED &&
         !record->turn_halted.reason))
        timeline->is_stopping = true;
    else if (record->type == RECORD_CALL_RESERVED)
        timeline->is_stopping = false;
    spans_feed(timeline->spans, record);
}

static int read_history(struct timeline *timeline, struct client *client,
                        const struct msg_result *page, struct error *err)
{
    g_autoptr(Spans) spans = timeline->spans = spans_create(0, on_span, timeline);
    if (client_read_history(client, page->result->id, page->seq, on_record, timeline, err) < 0)
        return -1;
    /* The bars of a stopped run end at its last record, or the idle time would dwarf the work. */
    int64_t now_ms = clock_wall_ms();
    if (page->result->status == RUN_RUNNING)
        timeline->end_ms = now_ms;
    spans_cut(spans, page->result->id, now_ms);
    return 0;
}

static void add_spending(struct spending *sum, const struct spending *part)
{
    sum->input_tokens += part->input_tokens;
    sum->output_tokens += part->output_tokens;
    sum->cost_nanousd = money_add(sum->cost_nanousd, part->cost_nanousd);
    sum->unconfirmed_nanousd = money_add(sum->unconfirmed_nanousd, part->unconfirmed_nanousd);
    sum->cost_unknown |= part->cost_unknown;
}

static int64_t most_nanousd(const struct spending *spending)
{
    return money_add(spending->cost_nanousd, spending->unconfirmed_nanousd);
}

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_starts(const struct row *a, const struct row *b)
{
    if (a->start_ms != b->start_ms)
        return compare(a->start_ms, b->start_ms);
    return compare(a->id, b->id);
}

static int depth_of(const struct row *row)
{
    return row->turn ? 1 + depth_of(row->turn) : 0;
}

/* Each turn is followed by its parts, even where turns overlap. */
static int by_display_order(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    int deeper = depth_of(a) - depth_of(b);
    for (int i = 0; i < deeper; i++)
        a = a->turn;
    for (int i = 0; i > deeper; i--)
        b = b->turn;
    while (a->turn != b->turn) {
        a = a->turn;
        b = b->turn;
    }
    return a == b ? deeper : compare_starts(a, b);
}

static int by_time(const void *a, const void *b)
{
    return compare((*(struct row *const *)b)->took_ms, (*(struct row *const *)a)->took_ms);
}

static int by_cost(const void *a, const void *b)
{
    return compare(most_nanousd(&(*(struct row *const *)b)->spending),
                   most_nanousd(&(*(struct row *const *)a)->spending));
}

static void show(struct row *row)
{
    for (; row; row = row->turn)
        row->is_shown = true;
}

static void show_ranked(GPtrArray *rows)
{
    g_ptr_array_sort(rows, by_cost);
    for (guint i = 0; i < MIN(rows->len, RANKED_ROWS); i++)
        if (most_nanousd(&((struct row *)rows->pdata[i])->spending))
            show(rows->pdata[i]);
    g_ptr_array_sort(rows, by_time);
    for (guint i = 0; i < MIN(rows->len, RANKED_ROWS); i++)
        show(rows->pdata[i]);
}

static void arrange(struct timeline *timeline)
{
    GPtrArray *rows = timeline->rows;
    EACH_IN (struct row, row, rows)
        /* A turn shows only its own cost, so that the turns add up to the run's. */
        if ((row->turn = g_hash_table_lookup(timeline->by_id, &row->parent)) &&
            row->kind != SPAN_TURN)
            add_spending(&row->turn->spending, &row->spending);
    show_ranked(rows);
    g_ptr_array_sort(rows, by_display_order);
    for (guint i = 0; i < rows->len; i++)
        if (rows->len <= ROWS_WHOLE_MAX || i < END_ROWS || i >= rows->len - END_ROWS)
            show(rows->pdata[i]);
}

static const char *cost_of(const struct spending *spending, struct arena *arena)
{
    if (!most_nanousd(spending))
        return spending->cost_unknown ? "unknown" : "";
    if (spending->cost_unknown && !spending->cost_nanousd)
        return "unknown";
    const char *bound = spending->cost_unknown ? "≥" : spending->unconfirmed_nanousd ? "≤" : "";
    int64_t nanousd = spending->cost_unknown ? spending->cost_nanousd : most_nanousd(spending);
    return one_line(arena_printf(arena, "%s%s", bound, money_format(nanousd).text), COST_COLUMNS,
                    arena);
}

static const char *label_of(const struct row *row, struct arena *arena)
{
    static const char *const usual[] = {"ok", "done", "exited", "approve", "answer", NULL};
    const char *indent = arena_printf(arena, "%*s", 2 * depth_of(row), "");
    const char *note =
        g_strv_contains(usual, row->outcome) ? "" : arena_printf(arena, " (%s)", row->outcome);
    size_t room = LABEL_COLUMNS - text_columns(indent) - text_columns(note);
    return arena_printf(arena, "%s%s%s", indent, one_line(row->title, room, arena), note);
}

static const char *bar_of(const struct timeline *timeline, const struct row *row)
{
    int64_t whole_ms = MAX(timeline->end_ms - timeline->start_ms, 1);
    int64_t at_ms = row->start_ms - timeline->start_ms;
    int64_t first = CLAMP(at_ms * BAR_COLUMNS / whole_ms, 0, BAR_COLUMNS - 1);
    int64_t last = MAX(first, (at_ms + row->took_ms - 1) * BAR_COLUMNS / whole_ms);
    const char *mark = row->kind == SPAN_WAIT || row->kind == SPAN_APPROVAL ? "░" : "█";
    GString *bar = g_string_new(NULL);
    for (int64_t i = 0; i < BAR_COLUMNS; i++)
        g_string_append(bar, i >= first && i <= last ? mark : "·");
    return arena_adopt(timeline->arena, g_string_free(bar, FALSE));
}

static void print_rows(const struct timeline *timeline)
{
    struct arena *arena = timeline->arena;
    g_autoptr(GPtrArray) cells = g_ptr_array_new();
    table_add(cells, "AT", "WHAT", "", "TOOK", "COST");
    size_t skipped = 0;
    EACH_IN (const struct row, row, timeline->rows) {
        if (!row->is_shown) {
            skipped++;
            continue;
        }
        if (skipped)
            table_add(cells, "", arena_printf(arena, "… %zu more", skipped), "", "", "");
        skipped = 0;
        table_add(cells, describe_duration(row->start_ms - timeline->start_ms, arena),
                  label_of(row, arena), bar_of(timeline, row),
                  describe_duration(row->took_ms, arena), cost_of(&row->spending, arena));
    }
    table_print(cells, 5);
}

static void add_to_total(struct row *total, const struct row *part, int64_t count)
{
    total->count += count;
    total->took_ms += part->took_ms;
    add_spending(&total->spending, &part->spending);
}

static void add_total_cells(GPtrArray *cells, const struct row *total, struct arena *arena)
{
    int64_t tokens = total->spending.input_tokens + total->spending.output_tokens;
    table_add(
        cells, one_line(total->title, TOTAL_LABEL_COLUMNS, arena),
        arena_printf(arena, "%" PRId64, total->count), describe_duration(total->took_ms, arena),
        tokens ? arena_printf(arena, "%" PRId64, tokens) : "", cost_of(&total->spending, arena));
}

/* Totals either the turns or all other spans. Each of the two accounts for all the money. */
static void add_totals(GPtrArray *cells, const struct timeline *timeline, bool of_turns)
{
    g_autoptr(GHashTable) by_title = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) totals = g_ptr_array_new();
    EACH_IN (const struct row, row, timeline->rows) {
        if ((row->kind == SPAN_TURN) != of_turns)
            continue;
        const char *title = row->kind == SPAN_JOB ? "jobs" : row->title;
        struct row *total = g_hash_table_lookup(by_title, title);
        if (!total) {
            total = arena_new(timeline->arena, struct row, 1);
            total->title = title;
            g_hash_table_insert(by_title, (char *)title, total);
            g_ptr_array_add(totals, total);
        }
        add_to_total(total, row, 1);
    }
    show_ranked(totals);
    struct row others = {.title = of_turns ? "other turns" : "all else"};
    EACH_IN (const struct row, total, totals)
        if (total->is_shown || totals->len <= 2 * RANKED_ROWS)
            add_total_cells(cells, total, timeline->arena);
        else
            add_to_total(&others, total, total->count);
    if (others.count)
        add_total_cells(cells, &others, timeline->arena);
}

int timeline_print(struct client *client, const struct msg_result *page, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GStringChunk) titles = g_string_chunk_new(1024);
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct timeline timeline = {arena, titles, rows, by_id};
    if (read_history(&timeline, client, page, err) < 0)
        return -1;
    if (!rows->len)
        return 0;
    arrange(&timeline);
    print(stdout, BOLD, "\ntimeline");
    print(stdout, DIM, " · %s\n", describe_duration(timeline.end_ms - timeline.start_ms, arena));
    print_rows(&timeline);
    g_autoptr(GPtrArray) cells = g_ptr_array_new();
    table_add(cells, "IN ALL", "COUNT", "TOOK", "TOKENS", "COST");
    add_totals(cells, &timeline, true);
    add_totals(cells, &timeline, false);
    print(stdout, PLAIN, "\n");
    table_print(cells, 5);
    return 0;
}
