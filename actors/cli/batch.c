/* batch.c - `troupe batch`: a run for each row of a table. */
#include "actors/cli/commands.h"

#include "actors/cli/batch_input.h"
#include "actors/cli/batch_runner.h"
#include "actors/cli/print.h"
#include "actors/cli/setup.h"
#include "common/base/clock.h"

struct results {
    struct table_writer *out; /* or NULL */
    bool prints;
};

static int on_row(void *context, const struct batch_row *row, const struct msg_result *page,
                  struct error *err)
{
    const struct results *results = context;
    if (page && results->prints) {
        g_autoptr(json_t) value = json_pack("{sOsO}", "input_id", row->id, "input", row->input);
        json_object_update_new(value, shape_to_json(result_shape(), page->result));
        g_autofree char *line = json_to_line(value);
        print(stdout, PLAIN, "%s", line);
    }
    if (!results->out)
        return 0;
    g_autoptr(Arena) arena = arena_create();
    return result_table_add(results->out, row, page ? page->result : NULL,
                            page ? batch_row_trouble(page, arena) : NULL, NULL, err);
}

static void print_totals(const struct batch_plan *plan, const struct batch_tally *tally,
                         struct arena *arena)
{
    if (tally->reused)
        print(stderr, DIM, "%zu of %zu rows were taken up from the earlier batch of this name.\n",
              tally->reused, tally->total);
    if (!is_terminal(stderr) && !plan->options->out)
        return;
    print(stderr, tally->done == tally->total ? GREEN : RED, "%zu of %zu done", tally->done,
          tally->total);
    print(stderr, DIM, " · %s · %s\n",
          describe_duration(clock_monotonic_ms() - plan->client->opened_ms, arena),
          describe_spending(&tally->spending, arena));
}

static int run_and_report(struct batch_plan *plan, struct batch_name name, struct table_writer *out,
                          struct arena *arena)
{
    const struct options *options = plan->options;
    struct results results = {out, !out || options->json};
    g_auto(BatchTally) tally = {.total = plan->count};
    struct error err;
    plan->on_row = on_row;
    plan->context = &results;
    bool is_whole = batch_runner_run(plan, &tally);
    batch_runner_leave(plan->client, &tally);
    bool is_written = !out || (is_whole && table_writer_finish(out, &err) == 0);
    print_totals(plan, &tally, arena);
    if (!is_written)
        complain(EXIT_FAILED, "%s was not written%s%s", options->out, is_whole ? ": " : "",
                 is_whole ? err.text : "");
    if (tally.done < tally.total || !is_whole)
        return batch_tally_complain(&tally, "rows", name, options);
    return is_written ? EXIT_DONE : EXIT_FAILED;
}

static int run_batch(struct batch_plan *plan, struct earlier_rows *earlier,
                     struct table_writer *out, struct arena *arena)
{
    const struct options *options = plan->options;
    struct batch_name name = batch_name_choose(options, options->out, arena);
    struct error err;
    g_autoptr(Client) client = plan->client = batch_runner_connect(options, &err);

    plan->scope = batch_name_scope(name, &plan->submit, arena);
    plan->submit.batch = name.shown;
    plan->submit.redo = options->redo;
    if (!client || (!name.is_new && earlier_rows_find(earlier, client, &plan->submit, plan->scope,
                                                      plan->rows, plan->count, &err) < 0))
        return complain(EXIT_FAILED, "%s", err.text);
    if (earlier->stale && !options->redo && !options->keep_done)
        return complain(EXIT_USAGE,
                        "%zu of %zu rows of the batch \"%s\" have answers from other instructions "
                        "or another model; add --redo to run those again, or --keep-done to keep "
                        "them",
                        earlier->stale, plan->count, name.shown);
    if (batch_name_set_budget(name, options, client, &plan->submit, arena, &err) < 0 ||
        !(plan->submit.worker = client_worker(client, &err)))
        return complain(EXIT_FAILED, "%s", err.text);
    return run_and_report(plan, name, out, arena);
}

int cli_batch(const struct options *options, struct arena *arena)
{
    if (options->redo && options->keep_done)
        return complain(EXIT_USAGE, "give --redo or --keep-done, and not both");
    if ((options->redo || options->keep_done) && !options->name && !options->out)
        return complain(EXIT_USAGE, "--redo and --keep-done are for a batch that is run again, so "
                                    "they need its --name or --out");
    struct error err;
    struct batch_plan plan = {options, .title = "row"};
    g_auto(BatchInput) input = {0};
    if (setup_submission(FOR_PIPELINE, options, &plan.submit, arena, &err) < 0 ||
        batch_input_open(&input, options, (struct pipelines){&plan.submit.pipeline, 1}, arena,
                         &err) < 0)
        return complain(EXIT_USAGE, "%s", err.text);
    g_autoptr(BatchRows) rows = plan.rows =
        batch_rows_check(input.table, plan.submit.pipeline, &input.rules,
                         &(struct row_checks){batch_input_print_bad_row}, &err);
    if (!rows)
        return complain(EXIT_USAGE, "%s", err.text);
    batch_input_print_left_out(rows);
    plan.count = MIN(batch_rows_count(rows), options->limit ? (size_t)options->limit : SIZE_MAX);
    g_auto(EarlierRows) earlier = {0};
    plan.earlier = &earlier;
    return run_batch(&plan, &earlier, input.out, arena);
}
