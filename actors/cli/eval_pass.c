#include "actors/cli/eval_pass.h"

#include "actors/batch/judge.h"
#include "actors/batch/stop_rule.h"
#include "actors/table/scratch.h"
#include "common/base/clock.h"
#include "common/base/each.h"
#include "common/base/text.h"

#define TASK_KEPT_BYTES 300

/* One run of one case. It is kept until the pass ends, since a judge may yet fail it. */
struct trial {
    struct batch_row row;        /* only its cells and its input */
    const struct result *result; /* NULL if it was not started */
    const char *trouble;
    enum score score;
    const char *why; /* unless it has passed */
};

struct pass {
    struct eval *eval;
    const struct variant *variant;
    size_t repeat;
    struct arena *arena;
    struct trial *trials;
    size_t trial_count;
    FILE *answers;   /* the judge's table, as JSON lines; NULL if there is no judge */
    GQueue to_judge; /* the trial of each of its rows */
};

static void describe_case(struct eval *eval, size_t index, const struct batch_row *row)
{
    struct arena *arena = eval->arena;
    if (!eval->report.cases[index].id)
        eval->report.cases[index] = (struct eval_case){
            arena_adopt(arena, json_write(row->id, 0)), arena_text(arena, row->label),
            arena_bytes(arena, row->whole_task, text_fit(row->whole_task, TASK_KEPT_BYTES))};
}

static int on_answer(void *context, const struct batch_row *row, const struct msg_result *page,
                     UNUSED struct error *err)
{
    struct pass *pass = context;
    describe_case(pass->eval, pass->trial_count, row);
    struct trial *trial = &pass->trials[pass->trial_count++];
    trial->row =
        (struct batch_row){.cells = json_incref(row->cells), .input = json_incref(row->input)};
    trial->why = "it was not started";
    if (!page)
        return 0;
    const struct result *result = trial->result = COPY(pass->arena, result, page->result);
    spending_add(&pass->variant->score->spending, result);
    trial->why = trial->trouble = arena_text(pass->arena, batch_row_trouble(page, pass->arena));
    if (result->status == RUN_FAILED && !cause_is_circumstance(result->cause))
        trial->score = SCORE_FAIL;
    if (result->status != RUN_DONE)
        return 0;
    trial->why = expectations_miss(&pass->variant->scoring, row, result, pass->arena);
    if (trial->why || !pass->answers) {
        trial->score = trial->why ? SCORE_FAIL : SCORE_PASS;
        return 0;
    }
    g_autoptr(json_t) cells = judge_row(pass->eval->judge.pipeline, row, result->output);
    g_autofree char *line = json_write(cells, JSON_COMPACT);
    fprintf(pass->answers, "%s\n", line);
    g_queue_push_tail(&pass->to_judge, trial);
    trial->why = "it was not judged";
    return 0;
}

static int on_verdict(void *context, UNUSED const struct batch_row *row,
                      const struct msg_result *page, UNUSED struct error *err)
{
    struct pass *pass = context;
    struct trial *trial = g_queue_pop_head(&pass->to_judge);
    if (!page)
        return 0;
    spending_add(&pass->variant->score->judging, page->result);
    trial->why = NULL;
    if (page->result->status == RUN_DONE)
        trial->score = judge_verdict(page->result, &trial->why, pass->arena);
    else
        trial->why =
            arena_printf(pass->arena, "the judge: %s", batch_row_trouble(page, pass->arena));
    return 0;
}

/* Any edit but that of a budget or a file's name makes other runs, so a named eval never scores an
 * old answer, and runs only the variants that have changed. */
static const char *digest_of(const struct msg_submit *submit, struct arena *arena)
{
    struct pipeline pipeline = *submit->pipeline;
    pipeline.file = NULL;
    pipeline.budget = NULL;
    struct msg body = {
        .type = MSG_SUBMIT,
        .submit = {.pipeline = &pipeline, .workspace = submit->workspace, .worker = ""}};
    return arena_text(arena, msg_digest(&body, "").text);
}

static bool run_plan(struct pass *pass, struct batch_plan plan)
{
    struct eval *eval = pass->eval;
    const struct variant *variant = pass->variant;
    g_auto(EarlierRows) earlier = {0};
    plan.options = eval->options;
    plan.client = eval->client;
    plan.earlier = &earlier;
    plan.context = pass;
    plan.scope = arena_printf(pass->arena, "%s\neval %td %zu %s %s", eval->name.text,
                              variant->score - eval->report.variants, pass->repeat,
                              digest_of(&variant->submit, pass->arena),
                              digest_of(&plan.submit, pass->arena));
    if (eval->name.is_new || earlier_rows_find(&earlier, eval->client, &plan.submit, plan.scope,
                                               plan.rows, plan.count, &eval->tally->stop) == 0)
        return batch_runner_run(&plan, eval->tally);
    return false;
}

static bool run_judge(struct pass *pass)
{
    struct eval *eval = pass->eval;
    struct error *err = &eval->tally->stop;
    struct row_rules rules = {.folder = eval->input->rules.folder, .task_is_plain = true};
    if (scratch_check(pass->answers, err) < 0)
        return false;
    rewind(pass->answers);
    g_autoptr(Table) table = table_open(
        fileno(pass->answers), &(struct table_options){"the judge's table", TABLE_JSON}, err);
    g_autoptr(BatchRows) rows =
        table ? batch_rows_check(table, eval->judge.pipeline, &rules,
                                 &(struct row_checks){batch_input_print_bad_row}, err)
              : NULL;
    eval->tally->total += pass->to_judge.length;
    return rows && run_plan(pass, (struct batch_plan){.submit = eval->judge,
                                                      .rows = rows,
                                                      .count = pass->to_judge.length,
                                                      .title = "the judge of case",
                                                      .on_row = on_verdict});
}

static void add_to_score(struct pass *pass, size_t index)
{
    const struct trial *trial = &pass->trials[index];
    struct variant_score *variant = pass->variant->score;
    struct case_score *score = &variant->cases[index];
    if (trial->result && (!score->run || (trial->why && !score->why)))
        pass->eval->latest_run = score->run = arena_text(pass->eval->arena, trial->result->id);
    if (!score->why)
        score->why = arena_text(pass->eval->arena, trial->why);
    if (!trial->score)
        return;
    variant->unscored--;
    variant->total++;
    score->total++;
    variant->passed += trial->score == SCORE_PASS;
    score->passed += trial->score == SCORE_PASS;
    variant->errors += trial->result && trial->result->status == RUN_FAILED;
}

static int write_trial(const struct pass *pass, const struct trial *trial, struct error *err)
{
    g_autoptr(json_t) extra = json_pack(
        "{sssIsoss?}", "variant", pass->variant->score->name, "repeat", (json_int_t)pass->repeat,
        "passed", trial->score ? json_boolean(trial->score == SCORE_PASS) : json_null(), "reason",
        trial->why);
    return result_table_add(pass->eval->input->out, &trial->row, trial->result, trial->trouble,
                            extra, err);
}

bool eval_pass_run(struct eval *eval, const struct variant *variant, size_t repeat)
{
    g_autoptr(Arena) arena = arena_create();
    size_t count = eval->report.case_count;
    struct pass pass = {eval, variant, repeat, arena, arena_new(arena, struct trial, count)};
    if (eval->judge.pipeline && !(pass.answers = scratch_open(NULL, &eval->tally->stop)))
        return false;
    int64_t started_ms = clock_monotonic_ms();
    bool goes_on = run_plan(
        &pass, (struct batch_plan){.submit = variant->submit,
                                   .rows = variant->rows,
                                   .count = count,
                                   .title = arena_printf(arena, "%s: case", variant->score->name),
                                   .keeps_failures = true,
                                   .on_row = on_answer});
    variant->score->duration_ms += clock_monotonic_ms() - started_ms;
    goes_on = goes_on && (!pass.to_judge.length || run_judge(&pass));
    for (size_t i = 0; i < pass.trial_count; i++) {
        add_to_score(&pass, i);
        if (goes_on && eval->input->out)
            goes_on = write_trial(&pass, &pass.trials[i], &eval->tally->stop) == 0;
        json_decref(pass.trials[i].row.cells);
        json_decref(pass.trials[i].row.input);
    }
    g_queue_clear(&pass.to_judge);
    scratch_close(pass.answers);
    return goes_on;
}
