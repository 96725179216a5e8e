/* batch.c - `troupe batch`: a few runs at a time, printed in the order of their rows. */
#include "actors/cli/commands.h"

#include <string.h>

#include "actors/cli/describe.h"
#include "actors/cli/follow.h"
#include "actors/cli/input.h"
#include "actors/cli/print.h"
#include "actors/cli/setup.h"
#include "common/base/clock.h"
#include "common/base/each.h"
#include "common/base/limits.h"
#include "common/base/money.h"
#include "common/pipeline/pipeline.h"

#define USUAL_JOBS 8
/* The most memory for results that wait to be printed behind a slow row. Past it, no further row is
 * started. */
#define HELD_BYTES_MAX (64 * MIB)
#define REDRAW_MS 100
#define BAR_COLUMNS 24

/* A row whose run has been submitted and has not stopped. */
struct open_row {
    struct batch *batch;
    size_t index;
    struct id run;
    bool accepted;
};

struct batch {
    const struct options *options;
    struct client *client;
    struct msg_submit submit;
    struct batch_row_list rows;
    size_t jobs;
    GHashTable *open;  /* the set of struct open_row */
    char **lines;      /* for each row: its result, from when it is known until it is printed */
    size_t held_bytes; /* in those lines */
    size_t started, printed, done, not_done;
    size_t reused; /* rows whose runs an earlier batch of this name started */
    size_t outcome_unknown, waiting, cancelled;
    int status; /* the exit status, given the rows so far */
    struct spending spending;
    struct obstacle_watch obstacle;
    struct error first_error;
    bool interrupted, halted;
    bool shows_progress;
    int64_t redraw_ms;
};

/* The workspace is part of a row's key only if the pipeline can read it. */
static bool depends_on_workspace(const struct pipeline *pipeline)
{
    EACH (agent, pipeline->agents)
        if (agent->command || agent->tools.count)
            return true;
    return false;
}

static char *key_with(const struct batch *batch, bool workspace, const char *row_key)
{
    g_autofree char *parts = g_strjoin("\n", batch->options->name, batch->submit.pipeline->file,
                                       workspace ? batch->submit.workspace : "", row_key,
                                       batch->options->isolated ? "isolated" : NULL, NULL);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, parts, -1);
}

static char *key_of(const struct batch *batch, const char *row_key)
{
    return key_with(batch, depends_on_workspace(batch->submit.pipeline), row_key);
}

/* A named batch uses the same budget each time it is run. The budget's name changes when an edit
 * gives the pipeline its first tool or removes its last, so both names are returned, the current
 * one first. */
static struct texts budget_names(const struct batch *batch, struct arena *arena)
{
    const char **names = arena_new(arena, const char *, 2);
    bool workspace = depends_on_workspace(batch->submit.pipeline);
    for (size_t i = 0; i < 2; i++) {
        g_autofree char *key = key_with(batch, i ? !workspace : workspace, "");
        names[i] = arena_printf(arena, BATCH_PREFIX "%.16s", key);
    }
    return (struct texts){names, 2};
}

/* A batch's ceiling is a shared budget. Without --budget, the broker applies the one that an
 * earlier batch of this name was given. */
static int set_budget(struct batch *batch, struct arena *arena, struct error *err)
{
    const struct options *options = batch->options;
    if (options->name)
        batch->submit.batch_budgets = budget_names(batch, arena);
    if (!options->budget_nanousd.known)
        return 0;
    struct budget_terms terms = {
        options->name ? batch->submit.batch_budgets.items[0]
                      : arena_printf(arena, UNNAMED_BATCH_PREFIX "%s", id_random().text),
        options->budget_nanousd.value};
    batch->submit.ceilings = COPY(arena, ceilings, &(struct ceilings){.batch = terms.name});
    return client_ask(batch->client, (struct msg){.type = MSG_BUDGET_SET, .budget_set = {&terms}},
                      &(struct msg){0}, arena, err);
}

static void interrupt_row(struct batch *batch, const struct open_row *row)
{
    if (row->accepted)
        client_send(batch->client, (struct msg){.type = MSG_INTERRUPT, .run = row->run.text},
                    ONE_PAGE, NULL, NULL);
}

static void keep_result(struct batch *batch, size_t index, const struct msg_result *page,
                        struct arena *arena)
{
    const struct result *result = page->result;
    const char *input_id = batch->rows.items[index].id;
    g_autoptr(json_t) line =
        json_pack("{so}", "input_id", json_read(input_id, JSON_DECODE_ANY, NULL));
    json_object_update_new(line, shape_to_json(result_shape(), result));
    batch->lines[index] = json_to_line(line);
    batch->held_bytes += strlen(batch->lines[index]);
    spending_add(&batch->spending, result);
    batch->outcome_unknown +=
        result->status == RUN_PAUSED && result->reason != PAUSE_BUDGET && result->error;
    batch->cancelled += result->status == RUN_CANCELLED;
    batch->waiting += result->status == RUN_WAITING;
    enum exit_status status = exit_status_of(page);
    if (status == EXIT_INTERRUPTED)
        status = EXIT_FAILED;
    batch->status = exit_status_join(batch->status, status);
    if (result->status == RUN_DONE)
        batch->done++;
    else if (batch->not_done++ == 0)
        error_set(&batch->first_error, "row %s: %s", input_id, describe_trouble(page, arena));
}

static answer_handler on_row_answer;

static void ask_for_result(struct open_row *row, int64_t after)
{
    struct msg_show show = {.wait = true,
                            .after = after,
                            .notified = true,
                            .brief = !row->batch->options->full,
                            .until = UNTIL_NO_WORK,
                            .past_approvals = row->batch->options->wait && !row->batch->halted,
                            .each_rest = true};
    client_send(row->batch->client,
                (struct msg){.type = MSG_SHOW, .run = row->run.text, .show = show}, ALL_PAGES,
                on_row_answer, row);
}

static void on_row_answer(void *context, const struct msg *answer)
{
    struct open_row *row = context;
    struct batch *batch = row->batch;
    if (answer->type == MSG_OK) {
        row->accepted = true;
        batch->reused += !g_str_equal(row->run.text, answer->run);
        g_strlcpy(row->run.text, answer->run, sizeof row->run.text);
        if (batch->interrupted)
            interrupt_row(batch, row);
        ask_for_result(row, 0);
    } else if (answer->type == MSG_RESULT && !answer->result.reached) {
        ask_for_result(row, answer->result.run_seq);
    } else if (answer->type == MSG_RESULT) {
        g_autoptr(Arena) arena = arena_create();
        keep_result(batch, row->index, &answer->result, arena);
        g_hash_table_remove(batch->open, row);
    } else {
        /* A refusal, such as from a broker that is stopping, would hit every row, so no more are
         * started. */
        batch->lines[row->index] = g_strdup("");
        batch->halted = true;
        batch->status = EXIT_FAILED;
        error_set(&batch->first_error, "%s", answer->refused.error);
        g_hash_table_remove(batch->open, row);
    }
}

static void start_rows(struct batch *batch)
{
    while (!batch->halted && batch->started < batch->rows.count &&
           g_hash_table_size(batch->open) < batch->jobs && batch->held_bytes < HELD_BYTES_MAX) {
        const struct batch_row *input = &batch->rows.items[batch->started];
        if (input->files &&
            row_files_upload(input->files, batch->client, &batch->first_error) < 0) {
            batch->halted = true;
            batch->status = EXIT_FAILED;
            return;
        }
        struct open_row *row = g_new(struct open_row, 1);
        *row = (struct open_row){batch, .index = batch->started++};
        struct id id = id_random();
        struct msg request = {.type = MSG_SUBMIT, .run = id.text, .submit = batch->submit};
        g_autofree char *key = batch->options->name ? key_of(batch, input->key) : NULL;
        row->run = id;
        request.submit.task = input->task;
        if (input->files)
            request.submit.attachments = input->files->attachments;
        request.submit.key = key;
        g_hash_table_add(batch->open, row);
        client_send(batch->client, request, ONE_PAGE, on_row_answer, row);
    }
}

static void print_ready_lines(struct batch *batch)
{
    g_autoptr(GString) ready = g_string_new(NULL);
    for (; batch->printed < batch->started && batch->lines[batch->printed]; batch->printed++) {
        g_string_append(ready, batch->lines[batch->printed]);
        g_clear_pointer(&batch->lines[batch->printed], g_free);
    }
    batch->held_bytes -= ready->len;
    if (!ready->len)
        return;
    if (batch->shows_progress && is_terminal(stdout)) {
        print_erase_line(stderr);
        batch->redraw_ms = 0;
    }
    print(stdout, PLAIN, "%s", ready->str);
}

static void draw_progress(struct batch *batch)
{
    int64_t now_ms = clock_monotonic_ms();
    if (!batch->shows_progress || now_ms < batch->redraw_ms)
        return;
    batch->redraw_ms = now_ms + REDRAW_MS;
    g_autoptr(Arena) arena = arena_create();
    size_t finished = batch->done + batch->not_done;
    g_autoptr(GString) bar = g_string_new(NULL);
    for (size_t i = 0; i < BAR_COLUMNS; i++)
        g_string_append(bar, i < finished * BAR_COLUMNS / batch->rows.count ? "█" : "░");
    g_string_append_printf(bar, " %zu/%zu", finished, batch->rows.count);
    if (batch->not_done)
        g_string_append_printf(bar, " · %zu not done", batch->not_done);
    g_string_append_printf(bar, " · %s",
                           describe_duration(now_ms - batch->client->opened_ms, arena));
    if (!batch->spending.cost_unknown)
        g_string_append_printf(bar, " · %s", money_format(batch->spending.cost_nanousd).text);
    print_erase_line(stderr);
    print(stderr, PLAIN, "%s", one_line(bar->str, terminal_columns(stderr) - 1, arena));
}

static int run_rows(struct batch *batch, struct error *err)
{
    int interrupt_fd = interrupt_catch();
    int worker_fd = batch->client->worker ? batch->client->worker->fd : -1;
    for (start_rows(batch); g_hash_table_size(batch->open); start_rows(batch)) {
        draw_progress(batch);
        EACH_VALUE (const struct open_row, row, batch->open) {
            if (row->accepted)
                obstacle_ask(&batch->obstacle, batch->client, row->run.text);
            break;
        }
        struct poll_item watches[] = {{.fd = interrupt_fd}, {.fd = worker_fd}};
        if (client_poll(batch->client, NULL, watches, G_N_ELEMENTS(watches), REDRAW_MS, err) < 0)
            return -1;
        if (watches[0].ready && interrupt_take(interrupt_fd)) {
            batch->interrupted = batch->halted = true;
            EACH_VALUE (const struct open_row, row, batch->open)
                interrupt_row(batch, row);
        }
        if (watches[1].ready) {
            batch->halted = true;
            worker_fd = -1;
        }
        print_ready_lines(batch);
    }
    return 0;
}

static int report(const struct batch *batch, struct arena *arena)
{
    size_t total = batch->rows.count;
    if (batch->shows_progress) {
        print(stderr, batch->done == total ? GREEN : RED, "%zu of %zu done", batch->done, total);
        print(stderr, DIM, " · %s · %s\n",
              describe_duration(clock_monotonic_ms() - batch->client->opened_ms, arena),
              describe_spending(&batch->spending, arena));
    }
    if (batch->reused)
        print(stderr, DIM, "%zu of %zu rows were taken up from the earlier batch of this name.\n",
              batch->reused, total);
    if (batch->done == total)
        return EXIT_DONE;
    const char *remedy = "";
    if (batch->options->name && batch->done + batch->cancelled < total)
        remedy = batch->outcome_unknown
                     ? arena_printf(arena,
                                    ", and the same command again retries any not "
                                    "cancelled, but %zu only with --rerun",
                                    batch->outcome_unknown)
                     : ", and the same command again retries any not cancelled";
    bool has_cause = !batch->interrupted && *batch->first_error.text;
    return complain(batch->interrupted ? EXIT_INTERRUPTED : MAX(batch->status, EXIT_FAILED),
                    "%zu of %zu rows are not done%s%s%s", total - batch->done, total, remedy,
                    has_cause ? "; " : "", has_cause ? batch->first_error.text : "");
}

/* The broker would refuse such a row too, but only after the rows before it had been paid for. */
static int check_attachments(const struct batch *batch, struct error *err)
{
    EACH (row, batch->rows)
        if (row->files &&
            attachments_check_readers(row->files->attachments, batch->submit.pipeline, err) < 0)
            return error_set(err, "row %s: %s", row->id, err->text);
    return 0;
}

int cli_batch(const struct options *options, struct arena *arena)
{
    struct error err;
    struct batch batch = {.options = options, .shows_progress = is_terminal(stderr)};
    if (setup_submission(FOR_PIPELINE, options, &batch.submit, arena, &err) < 0 ||
        input_batch(options->operands.items[1], &batch.rows, arena, &err) < 0 ||
        check_attachments(&batch, &err) < 0)
        return complain(EXIT_USAGE, "%s", err.text);
    batch.jobs = options->jobs ? (size_t)options->jobs : USUAL_JOBS;
    g_autoptr(Client) client = client_open((int64_t)batch.jobs, &err);
    batch.client = client;
    if (!client || set_budget(&batch, arena, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    g_autoptr(GHashTable) open = g_hash_table_new_full(NULL, NULL, g_free, NULL);
    batch.submit.worker = client_worker(client, &err);
    batch.open = open;
    batch.lines = arena_new(arena, char *, batch.rows.count);

    int status = run_rows(&batch, &err);
    /* A row that was printed as waiting may have been answered since. */
    if (status == 0 && batch.waiting && !batch.halted)
        status = private_worker_release(client->worker, EXIT_POLICY_DRAINING, &err);
    for (size_t i = batch.printed; i < batch.started; i++)
        g_free(batch.lines[i]);
    if (batch.shows_progress)
        print_erase_line(stderr);
    return status < 0 ? complain(EXIT_FAILED, "%s", err.text) : report(&batch, arena);
}
