#include "actors/cli/eval_report.h"

#include <math.h>

#include "actors/cli/print.h"
#include "actors/cli/table.h"
#include "common/base/money.h"
#include "common/base/text.h"
#include "common/pipeline/pipeline.h"

/* The normal quantile for a two-sided 95% interval. */
#define Z_95 1.959964
#define CASES_SHOWN_MAX 30
#define TASK_COLUMNS 70
#define REASON_COLUMNS 160
/* These keep the scores that the broker stores under a megabyte. */
#define OUTCOMES_STORED_MAX 1000
#define REASON_STORED_BYTES 400

struct interval {
    double low, high;
};

/* Wilson's score interval. The repeats of one case are not independent of each other, so the sample
 * is as large as the number of cases, however often each was run. */
static struct interval interval_of(const struct eval_report *report,
                                   const struct variant_score *variant)
{
    double n = 0;
    for (size_t i = 0; i < report->case_count; i++)
        n += variant->cases[i].total > 0;
    if (!variant->total)
        return (struct interval){0, 1};
    double rate = (double)variant->passed / (double)variant->total;
    double spread = Z_95 * Z_95 / n;
    double centre = (rate + spread / 2) / (1 + spread);
    double half = sqrt(spread * rate * (1 - rate) + spread * spread / 4) / (1 + spread);
    return (struct interval){variant->passed ? centre - half : 0,
                             variant->passed < variant->total ? centre + half : 1};
}

/* Compares shares, since a repeat may have gone unscored. 0 if either has no score. */
static int compare_scores(const struct case_score *a, const struct case_score *b)
{
    size_t left = a->passed * b->total, right = b->passed * a->total;
    return (left > right) - (left < right);
}

static bool differs(const struct eval_report *report, size_t index)
{
    for (size_t i = 1; i < report->variant_count; i++)
        if (compare_scores(&report->variants[i].cases[index], &report->variants->cases[index]))
            return true;
    return false;
}

static bool misses_alike(const struct eval_report *report, size_t index)
{
    const struct case_score *score = &report->variants->cases[index];
    return score->passed < score->total && !differs(report, index);
}

static struct maybe_real cost_of(const struct spending *spending)
{
    return (struct maybe_real){!spending->cost_unknown, money_to_usd(spending->cost_nanousd)};
}

static void print_variants(const struct eval_report *report, struct arena *arena)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new();
    table_add(cells, "VARIANT", "PASSED", "RATE", "95% INTERVAL", "ERRORS", "COST", "TIME");
    for (size_t i = 0; i < report->variant_count; i++) {
        const struct variant_score *variant = &report->variants[i];
        struct interval interval = interval_of(report, variant);
        double percent = 100.0 * (double)variant->passed / (double)MAX(variant->total, 1);
        const char *cost = describe_cost(cost_of(&variant->spending), arena);
        if (report->has_judge)
            cost = arena_printf(arena, "%s + %s to judge", cost,
                                describe_cost(cost_of(&variant->judging), arena));
        table_add(cells, one_line(variant->name, TASK_COLUMNS, arena),
                  arena_printf(arena, "%zu/%zu%s", variant->passed, variant->total,
                               variant->unscored
                                   ? arena_printf(arena, " (%zu not scored)", variant->unscored)
                                   : ""),
                  variant->total ? arena_printf(arena, "%.1f%%", percent) : "-",
                  arena_printf(arena, "%.0f%% to %.0f%%", 100 * interval.low, 100 * interval.high),
                  arena_printf(arena, "%zu", variant->errors), cost,
                  describe_duration(variant->duration_ms, arena));
    }
    table_print(cells, 7);
}

struct comparison {
    size_t compared, better, worse;
};

static struct comparison compare_with_first(const struct eval_report *report,
                                            const struct variant_score *variant)
{
    struct comparison counts = {0};
    for (size_t i = 0; i < report->case_count; i++) {
        const struct case_score *own = &variant->cases[i];
        const struct case_score *first = &report->variants->cases[i];
        counts.compared += own->total && first->total;
        counts.better += compare_scores(own, first) > 0;
        counts.worse += compare_scores(own, first) < 0;
    }
    return counts;
}

static void print_comparisons(const struct eval_report *report, struct arena *arena)
{
    const char *gap = "\n";
    for (size_t i = 1; i < report->variant_count; i++) {
        struct comparison counts = compare_with_first(report, &report->variants[i]);
        if (!counts.compared)
            continue;
        print(stdout, PLAIN, "%s%s is better than %s on %zu of %zu cases, and worse on %zu.\n", gap,
              one_line(report->variants[i].name, TASK_COLUMNS, arena),
              one_line(report->variants->name, TASK_COLUMNS, arena), counts.better, counts.compared,
              counts.worse);
        gap = "";
    }
}

static void print_case(const struct eval_report *report, size_t index, struct arena *arena)
{
    print(stdout, PLAIN, "%s  %s\n", one_line(report->cases[index].label, TASK_COLUMNS, arena),
          one_line(report->cases[index].task, TASK_COLUMNS, arena));
    for (size_t i = 0; i < report->variant_count; i++) {
        const struct case_score *score = &report->variants[i].cases[index];
        print(stdout, score->passed == score->total ? GREEN : RED, "    %zu/%zu", score->passed,
              score->total);
        print(stdout, PLAIN, "  %s%s%s\n", one_line(report->variants[i].name, TASK_COLUMNS, arena),
              score->why ? ": " : "",
              score->why ? one_line(score->why, REASON_COLUMNS, arena) : "");
    }
}

static void print_cases(const struct eval_report *report, const char *title,
                        bool (*is_selected)(const struct eval_report *, size_t),
                        struct arena *arena)
{
    size_t count = 0;
    for (size_t i = 0; i < report->case_count; i++) {
        if (!is_selected(report, i))
            continue;
        if (!count++)
            print(stdout, BOLD, "\n%s\n", title);
        if (count <= CASES_SHOWN_MAX)
            print_case(report, i, arena);
    }
    if (count > CASES_SHOWN_MAX)
        print(stdout, DIM, "And %zu more; --json and --out have them all.\n",
              count - CASES_SHOWN_MAX);
}

void eval_report_print(const struct eval_report *report)
{
    g_autoptr(Arena) arena = arena_create();
    print_variants(report, arena);
    print_comparisons(report, arena);
    print_cases(report, "Cases that differ", differs, arena);
    print_cases(report, report->variant_count > 1 ? "Cases that fail alike" : "Cases that fail",
                misses_alike, arena);
}

static json_t *cost_to_json(const struct spending *spending)
{
    return spending->cost_unknown ? json_null() : json_real(cost_of(spending).value);
}

static json_t *variant_to_json(const struct eval_report *report,
                               const struct variant_score *variant)
{
    struct interval interval = interval_of(report, variant);
    json_t *rate =
        variant->total ? json_real((double)variant->passed / (double)variant->total) : json_null();
    return json_pack("{ss ss ss? sI sI sI sI so s[ff] so so sf}", "name", variant->name, "file",
                     variant->file, "model", variant->model, "passed", (json_int_t)variant->passed,
                     "total", (json_int_t)variant->total, "errors", (json_int_t)variant->errors,
                     "unscored", (json_int_t)variant->unscored, "pass_rate", rate, "interval",
                     interval.low, interval.high, "cost_usd", cost_to_json(&variant->spending),
                     "judge_cost_usd", cost_to_json(&variant->judging), "seconds",
                     (double)variant->duration_ms / 1000);
}

static json_t *case_to_json(const struct eval_report *report, size_t index)
{
    json_t *scores = json_array();
    for (size_t i = 0; i < report->variant_count; i++) {
        const struct case_score *score = &report->variants[i].cases[index];
        json_array_append_new(scores,
                              json_pack("{sIsIss?}", "passed", (json_int_t)score->passed, "total",
                                        (json_int_t)score->total, "reason", score->why));
    }
    return json_pack("{so?sbso}", "id", json_read(report->cases[index].id, JSON_DECODE_ANY, NULL),
                     "differs", differs(report, index), "variants", scores);
}

void eval_report_print_json(const struct eval_report *report)
{
    json_t *variants = json_array();
    json_t *cases = json_array();
    for (size_t i = 0; i < report->variant_count; i++)
        json_array_append_new(variants, variant_to_json(report, &report->variants[i]));
    for (size_t i = 0; i < report->case_count; i++)
        json_array_append_new(cases, case_to_json(report, i));
    print_json(json_pack("{sosIso}", "variants", variants, "repeat", (json_int_t)report->repeats,
                         "cases", cases));
}

static struct variant_scores scores_of_variant(const struct eval_report *report,
                                               const struct variant_score *variant)
{
    struct interval interval = interval_of(report, variant);
    struct comparison counts = compare_with_first(report, variant);
    return (struct variant_scores){.name = variant->name,
                                   .passed = (int64_t)variant->passed,
                                   .total = (int64_t)variant->total,
                                   .errors = (int64_t)variant->errors,
                                   .unscored = (int64_t)variant->unscored,
                                   .interval_low = known_real(interval.low),
                                   .interval_high = known_real(interval.high),
                                   .cost_usd = cost_of(&variant->spending),
                                   .judge_cost_usd = cost_of(&variant->judging),
                                   .duration_ms = variant->duration_ms,
                                   .better = (int64_t)counts.better,
                                   .worse = (int64_t)counts.worse};
}

static struct case_scores scores_of_case(const struct eval_report *report, size_t index,
                                         struct arena *arena)
{
    struct case_outcome *outcomes = arena_new(arena, struct case_outcome, report->variant_count);
    for (size_t i = 0; i < report->variant_count; i++) {
        const struct case_score *score = &report->variants[i].cases[index];
        outcomes[i] =
            (struct case_outcome){(int64_t)score->passed, (int64_t)score->total, .run = score->run};
        if (score->why)
            outcomes[i].reason =
                arena_bytes(arena, score->why, text_fit(score->why, REASON_STORED_BYTES));
    }
    const char *label = report->cases[index].label;
    return (struct case_scores){arena_bytes(arena, label, text_fit(label, BATCH_LABEL_BYTES_MAX)),
                                report->cases[index].task,
                                differs(report, index),
                                {outcomes, report->variant_count}};
}

static bool misses_anywhere(const struct eval_report *report, size_t index)
{
    for (size_t i = 0; i < report->variant_count; i++)
        if (report->variants[i].cases[index].why)
            return true;
    return false;
}

struct scores eval_report_scores(const struct eval_report *report, struct arena *arena)
{
    size_t room = OUTCOMES_STORED_MAX / MAX(report->variant_count, 1);
    struct variant_scores *variants =
        arena_new(arena, struct variant_scores, report->variant_count);
    struct case_scores *cases = arena_new(arena, struct case_scores, room);
    struct scores scores = {{variants, report->variant_count},
                            {cases},
                            .case_count = (int64_t)report->case_count,
                            .repeats = (int64_t)report->repeats,
                            .has_judge = report->has_judge};
    for (size_t i = 0; i < report->variant_count; i++)
        variants[i] = scores_of_variant(report, &report->variants[i]);
    for (int wants_differing = 1; wants_differing >= 0; wants_differing--) {
        for (size_t i = 0; i < report->case_count; i++) {
            if (!misses_anywhere(report, i) || differs(report, i) != wants_differing)
                continue;
            if (scores.cases.count < room)
                cases[scores.cases.count++] = scores_of_case(report, i, arena);
            else
                scores.cases_left_out++;
        }
    }
    return scores;
}
