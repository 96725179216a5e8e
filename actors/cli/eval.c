/* eval.c - `troupe eval`: a batch for each variant of a pipeline, scored against its cases. */
#include "actors/cli/commands.h"

#include <string.h>

#include "actors/cli/eval_pass.h"
#include "actors/cli/print.h"
#include "actors/cli/setup.h"
#include "common/base/text.h"

struct variants {
    struct variant *items;
    size_t count;
};

static int parse_min_pass(const char *text, double *share, struct error *err)
{
    *share = text ? g_ascii_strtod(text, NULL) : 0;
    if (!text || (g_regex_match_simple("^([01]|[01]?\\.[0-9]+)\\z", text, 0, 0) && *share <= 1))
        return 0;
    return error_set(err, "--min-pass takes a share from 0 to 1, such as 0.9, not '%.40s'", text);
}

static int load(const struct options *options, const char *file, const char *model,
                struct msg_submit *submit, struct arena *arena, struct error *err)
{
    struct options of_one = *options;
    of_one.operands = (struct texts){&file, 1};
    of_one.model = model;
    of_one.isolated &= file != options->judge;
    return setup_submission(FOR_PIPELINE, &of_one, submit, arena, err);
}

static void name_variant(struct variant *variant, const char *file, const char *model,
                         const struct options *options, struct arena *arena)
{
    struct variant_score *score = variant->score;
    score->file = arena_adopt(arena, text_from_bytes(file, strlen(file)));
    score->model = model ? arena_adopt(arena, text_from_bytes(model, strlen(model))) : NULL;
    /* A pipeline that came through a pipe has no file name worth showing. */
    const char *own =
        g_str_has_prefix(file, "/dev/") ? variant->submit.pipeline->name : score->file;
    if (options->models.count < 2)
        score->name = own;
    else
        score->name =
            options->against.count ? arena_printf(arena, "%s %s", own, score->model) : score->model;
}

/* Each file is tried with each model. */
static int load_variants(struct eval *eval, struct variants *variants, struct error *err)
{
    const struct options *options = eval->options;
    size_t models = MAX(options->models.count, 1);
    size_t count = eval->report.variant_count = (1 + options->against.count) * models;
    *variants = (struct variants){arena_new(eval->arena, struct variant, count), count};
    eval->report.variants = arena_new(eval->arena, struct variant_score, count);
    for (size_t i = 0; i < count; i++) {
        struct variant *variant = &variants->items[i];
        const char *file =
            i < models ? options->operands.items[0] : options->against.items[i / models - 1];
        const char *model = options->models.count ? options->models.items[i % models] : NULL;
        if (model && !g_utf8_validate(model, -1, NULL))
            return error_set(err, "--model is not UTF-8 text");
        if (load(options, file, model, &variant->submit, eval->arena, err) < 0)
            return -1;
        variant->score = &eval->report.variants[i];
        name_variant(variant, file, model, options, eval->arena);
    }
    return options->judge ? load(options, options->judge, NULL, &eval->judge, eval->arena, err) : 0;
}

static int check_case(void *scoring, const struct batch_row *row, struct error *err)
{
    return expectations_check(scoring, row, err);
}

static int check_cases(struct eval *eval, struct variants variants, struct error *err)
{
    const struct pipeline **pipelines =
        arena_new(eval->arena, const struct pipeline *, variants.count);
    for (size_t i = 0; i < variants.count; i++)
        pipelines[i] = variants.items[i].submit.pipeline;
    struct batch_input *input = eval->input;
    if (batch_input_open(input, eval->options, (struct pipelines){pipelines, variants.count},
                         eval->arena, err) < 0)
        return -1;
    EACH (variant, variants) {
        variant->scoring =
            (struct scoring){input->table, variant->submit.pipeline, eval->judge.pipeline};
        struct row_checks checks = {batch_input_print_bad_row, check_case, &variant->scoring};
        variant->rows =
            batch_rows_check(input->table, variant->submit.pipeline, &input->rules, &checks, err);
        if (!variant->rows)
            return variants.count > 1
                       ? error_set(err, "for %s: %s", variant->score->name, err->text)
                       : -1;
    }
    batch_input_print_left_out(variants.items->rows);
    return 0;
}

static void begin_report(struct eval *eval, struct variants variants)
{
    const struct options *options = eval->options;
    struct eval_report *report = &eval->report;
    report->case_count = MIN(batch_rows_count(variants.items->rows),
                             options->limit ? (size_t)options->limit : SIZE_MAX);
    report->repeats = (size_t)MAX(options->repeat, 1);
    report->has_judge = eval->judge.pipeline != NULL;
    report->cases = arena_new(eval->arena, struct eval_case, report->case_count);
    EACH (variant, variants) {
        variant->score->cases = arena_new(eval->arena, struct case_score, report->case_count);
        variant->score->unscored = report->case_count * report->repeats;
        eval->tally->total += variant->score->unscored;
    }
}

static void join_batch(struct msg_submit *submit, const struct msg_submit *first)
{
    submit->worker = first->worker;
    submit->batch = first->batch;
    submit->ceilings = first->ceilings;
    submit->batch_budgets = first->batch_budgets;
}

/* All variants and the judge share one name, and so one budget. */
static int connect_all(struct eval *eval, struct variants variants, struct error *err)
{
    struct msg_submit *first = &variants.items->submit;
    eval->name = batch_name_choose(eval->options, NULL, eval->arena);
    first->batch = eval->name.shown;
    if (batch_name_set_budget(eval->name, eval->options, eval->client, first, eval->arena, err) <
            0 ||
        !(first->worker = client_worker(eval->client, err)))
        return -1;
    EACH (variant, variants)
        join_batch(&variant->submit, first);
    join_batch(&eval->judge, first);
    return 0;
}

/* The broker keeps the scores for the dashboard. The eval does not depend on that. */
static void store_scores(struct eval *eval)
{
    g_autoptr(Arena) arena = arena_create();
    struct scores scores = eval_report_scores(&eval->report, arena);
    struct msg request = {.type = MSG_SCORES_SET, .run = eval->latest_run, .scores_set = {&scores}};
    struct error err;
    if (request.run && client_ask(eval->client, request, &(struct msg){0}, arena, &err) < 0)
        complain(EXIT_DONE, "the dashboard will not have these scores: %s", err.text);
}

/* The variants take turns, so that an eval that stops early has tried each about as often. */
static bool run_passes(struct eval *eval, struct variants variants)
{
    for (size_t repeat = 1; repeat <= eval->report.repeats; repeat++)
        EACH (variant, variants) {
            if (!eval_pass_run(eval, variant, repeat))
                return false;
            store_scores(eval);
        }
    return true;
}

static int complain_of_unscored(const struct eval *eval, const struct variant_score *variant)
{
    if (eval->tally->done < eval->tally->total)
        return batch_tally_complain(eval->tally, "runs", eval->name, eval->options);
    const struct case_score *score = variant->cases;
    while (score->total == eval->report.repeats)
        score++;
    return complain(EXIT_FAILED, "%s: %zu runs have no score; case %s: %s", variant->name,
                    variant->unscored, eval->report.cases[score - variant->cases].label,
                    score->why);
}

static int exit_status_for(const struct eval *eval, struct variants variants, double min_pass)
{
    int status = EXIT_DONE;
    EACH (variant, variants)
        if (variant->score->unscored)
            return complain_of_unscored(eval, variant->score);
    EACH (variant, variants) {
        const struct variant_score *score = variant->score;
        if ((double)score->passed / (double)score->total < min_pass)
            status = complain(EXIT_FAILED, "%s passed %zu of %zu, which is under --min-pass %s",
                              score->name, score->passed, score->total, eval->options->min_pass);
    }
    return status;
}

static int run_eval(struct eval *eval, struct variants variants, double min_pass)
{
    struct error err;
    g_autoptr(Client) client = eval->client = batch_runner_connect(eval->options, &err);
    if (!client || connect_all(eval, variants, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    begin_report(eval, variants);
    bool is_whole = run_passes(eval, variants);
    batch_runner_leave(client, eval->tally);
    if (!is_whole)
        return batch_tally_complain(eval->tally, "runs", eval->name, eval->options);
    if (eval->options->json)
        eval_report_print_json(&eval->report);
    else
        eval_report_print(&eval->report);
    if (eval->tally->reused)
        print(stderr, DIM, "%zu of %zu runs were taken up from the earlier eval of this name.\n",
              eval->tally->reused, eval->tally->total);
    if (eval->input->out && table_writer_finish(eval->input->out, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    return exit_status_for(eval, variants, min_pass);
}

int cli_eval(const struct options *options, struct arena *arena)
{
    g_auto(BatchInput) input = {.rules.has_expectations = true};
    g_auto(BatchTally) tally = {0};
    struct eval eval = {options, arena, .input = &input, .tally = &tally};
    struct variants variants = {0};
    struct error err;
    double min_pass;
    bool is_ready = parse_min_pass(options->min_pass, &min_pass, &err) == 0 &&
                    load_variants(&eval, &variants, &err) == 0 &&
                    check_cases(&eval, variants, &err) == 0;
    int status =
        is_ready ? run_eval(&eval, variants, min_pass) : complain(EXIT_USAGE, "%s", err.text);
    EACH (variant, variants)
        batch_rows_destroy(variant->rows);
    return status;
}
