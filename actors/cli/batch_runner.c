#include "actors/cli/batch_runner.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "actors/batch/stop_rule.h"
#include "actors/cli/follow.h"
#include "actors/cli/print.h"
#include "common/base/clock.h"
#include "common/base/each.h"
#include "common/base/money.h"
#include "common/base/text.h"
#include "common/pipeline/pipeline.h"

#define USUAL_JOBS 8
/* The most memory for rows that wait to be handed over behind a slow one. Past it, no further row
 * is started. */
#define HELD_BYTES_MAX (64 * MIB)
#define ROW_OVERHEAD_BYTES (8 * KIB)
/* Rows that need no run are passed in groups of this many, between looks at the keyboard. */
#define ROWS_IN_ONE_PASS 1024
#define REDRAW_MS 100
#define BAR_COLUMNS 24

/* A row that has been read, and not yet handed over. */
struct slot {
    struct runner *runner;
    struct batch_row *row;
    struct id run;
    bool is_live; /* the broker has accepted its submission */
    const struct msg_result *page;
    size_t bytes;
};

struct runner {
    const struct batch_plan *plan;
    struct batch_tally *tally;
    struct client *client;
    GQueue slots;     /* in the order of the rows */
    GHashTable *open; /* the set of slots that await an answer */
    size_t read, held_bytes;
    struct stop_rule stop_rule;
    bool is_abandoned; /* no more rows are even read */
    struct obstacle_watch obstacle;
    int64_t redraw_ms;
    bool shows_bar;
};

static size_t jobs_of(const struct options *options)
{
    return options->jobs ? (size_t)options->jobs : USUAL_JOBS;
}

struct client *batch_runner_connect(const struct options *options, struct error *err)
{
    return client_open((int64_t)jobs_of(options), err);
}

static bool has_stopped(const struct batch_tally *tally)
{
    return tally->interrupted || *tally->stop.text;
}

static void abandon(struct runner *runner, const char *why)
{
    if (!runner->is_abandoned)
        error_set(&runner->tally->stop, "%s", why);
    runner->is_abandoned = true;
    runner->tally->status = EXIT_FAILED;
}

static void slot_destroy(void *pointer)
{
    struct slot *slot = pointer;
    client_cancel(slot->runner->client, slot);
    batch_row_destroy(slot->row);
    g_free(slot);
}

static void hold(struct slot *slot, size_t bytes)
{
    slot->bytes += bytes;
    slot->runner->held_bytes += bytes;
}

static void interrupt_row(const struct slot *slot)
{
    if (slot->is_live)
        client_send(slot->runner->client,
                    (struct msg){.type = MSG_INTERRUPT, .run = slot->run.text}, ONE_PAGE, NULL,
                    NULL);
}

static void keep_result(struct slot *slot, const struct msg_result *page)
{
    struct runner *runner = slot->runner;
    struct batch_tally *tally = runner->tally;
    g_autofree char *row = g_strdup_printf("%s %.100s", runner->plan->title, slot->row->label);
    g_autofree char *valid = text_from_bytes(row, strlen(row));
    slot->page = COPY(slot->row->arena, msg_result, page);
    hold(slot, shape_packed_size(msg_result_shape(), page));
    batch_tally_add(tally, valid, page);
    if (stop_rule_observe(&runner->stop_rule, page->result) && !has_stopped(tally))
        error_set(&tally->stop, "no more rows were started, since they would end as %s did", valid);
}

static answer_handler on_answer;

static void ask_for_result(struct slot *slot, int64_t after)
{
    const struct runner *runner = slot->runner;
    const struct options *options = runner->plan->options;
    struct msg_show show = {.wait = slot->is_live,
                            .after = after,
                            .notified = true,
                            .brief = !options->full,
                            .until = UNTIL_NO_WORK,
                            .past_approvals = options->wait && !has_stopped(runner->tally),
                            .each_rest = true};
    client_send(runner->client, (struct msg){.type = MSG_SHOW, .run = slot->run.text, .show = show},
                ALL_PAGES, on_answer, slot);
}

static void on_answer(void *context, const struct msg *answer)
{
    struct slot *slot = context;
    struct runner *runner = slot->runner;
    if (answer->type == MSG_OK) {
        slot->is_live = true;
        runner->tally->reused += !g_str_equal(slot->run.text, answer->run);
        g_strlcpy(slot->run.text, answer->run, sizeof slot->run.text);
        if (runner->tally->interrupted)
            interrupt_row(slot);
        ask_for_result(slot, 0);
        return;
    }
    if (answer->type == MSG_RESULT && slot->is_live && !answer->result.reached) {
        ask_for_result(slot, answer->result.run_seq);
        return;
    }
    /* Every row has been checked, so a refusal is about the batch or the broker. */
    if (answer->type == MSG_RESULT)
        keep_result(slot, &answer->result);
    else
        abandon(runner, answer->refused.error);
    g_hash_table_remove(runner->open, slot);
}

static int submit_row(struct slot *slot, const char *row_key, struct error *err)
{
    struct runner *runner = slot->runner;
    const struct batch_row *row = slot->row;
    if (attached_upload(row->attached, runner->client, err) < 0)
        return -1;
    g_autofree char *key = batch_row_key(runner->plan->scope, row_key);
    g_autofree char *label = g_strndup(row->label, text_fit(row->label, BATCH_LABEL_BYTES_MAX));
    slot->run = id_random();
    struct msg request = {
        .type = MSG_SUBMIT, .run = slot->run.text, .submit = runner->plan->submit};
    request.submit.task = row->task;
    request.submit.default_task = row->default_task;
    request.submit.inputs = row->inputs;
    request.submit.attachments = row->attachments;
    request.submit.key = key;
    request.submit.batch_row = label;
    g_hash_table_add(runner->open, slot);
    client_send(runner->client, request, ONE_PAGE, on_answer, slot);
    return 0;
}

/* After a stop, the rows that an earlier batch finished are still fetched, so that a short attempt
 * does not replace a fuller file of results. */
static int take_row(struct runner *runner, struct error *err)
{
    const struct batch_plan *plan = runner->plan;
    const char *key;
    struct batch_row *row = batch_rows_next(plan->rows, &key, err);
    if (!row)
        return -1;
    struct slot *slot = g_new(struct slot, 1);
    *slot = (struct slot){runner, row};
    g_queue_push_tail(&runner->slots, slot);
    runner->read++;
    hold(slot, ROW_OVERHEAD_BYTES + 3 * strlen(row->whole_task));
    struct earlier_row earlier = earlier_rows_next(plan->earlier);
    bool is_kept = (earlier.is_settled && has_stopped(runner->tally)) ||
                   (earlier.is_own_fault && plan->keeps_failures);
    if (!is_kept)
        return has_stopped(runner->tally) ? 0 : submit_row(slot, key, err);
    slot->run = earlier.run;
    runner->tally->reused++;
    g_hash_table_add(runner->open, slot);
    ask_for_result(slot, 0);
    return 0;
}

static bool may_take_row(const struct runner *runner)
{
    return !runner->is_abandoned && runner->read < runner->plan->count &&
           g_hash_table_size(runner->open) < jobs_of(runner->plan->options) &&
           runner->held_bytes < HELD_BYTES_MAX;
}

static void erase_bar(struct runner *runner)
{
    if (runner->shows_bar)
        print_erase_line(stderr);
    runner->shows_bar = false;
}

static void hand_over_rows(struct runner *runner)
{
    const struct batch_plan *plan = runner->plan;
    struct error err;
    for (struct slot *slot; (slot = g_queue_peek_head(&runner->slots)) &&
                            !g_hash_table_contains(runner->open, slot);) {
        if (runner->shows_bar && is_terminal(stdout) && !plan->options->out) {
            erase_bar(runner);
            runner->redraw_ms = 0;
        }
        if (plan->on_row(plan->context, slot->row, slot->page, &err) < 0)
            abandon(runner, err.text);
        runner->held_bytes -= slot->bytes;
        slot_destroy(g_queue_pop_head(&runner->slots));
    }
}

static void draw_bar(struct runner *runner)
{
    const struct batch_tally *tally = runner->tally;
    int64_t now_ms = clock_monotonic_ms();
    if (now_ms < runner->redraw_ms)
        return;
    runner->redraw_ms = now_ms + REDRAW_MS;
    if (!(runner->shows_bar = is_terminal(stderr)))
        return;
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GString) bar = g_string_new(NULL);
    for (size_t i = 0; i < BAR_COLUMNS; i++)
        g_string_append(bar, i < tally->finished * BAR_COLUMNS / tally->total ? "█" : "░");
    g_string_append_printf(bar, " %zu/%zu", tally->finished, tally->total);
    if (tally->finished > tally->done)
        g_string_append_printf(bar, " · %zu not done", tally->finished - tally->done);
    g_string_append_printf(bar, " · %s",
                           describe_duration(now_ms - runner->client->opened_ms, arena));
    if (!tally->spending.cost_unknown)
        g_string_append_printf(bar, " · %s", money_format(tally->spending.cost_nanousd).text);
    print_erase_line(stderr);
    print(stderr, PLAIN, "%s", one_line(bar->str, terminal_columns(stderr) - 1, arena));
}

/* A program that started the batch and has died, such as a Python script, leaves a broken pipe. */
static bool has_lost_reader(void)
{
    struct pollfd output = {STDOUT_FILENO};
    return poll(&output, 1, 0) > 0 && output.revents & POLLERR;
}

static int wait_for_answers(struct runner *runner, int interrupt_fd, int *worker_fd,
                            struct error *err)
{
    EACH_VALUE (const struct slot, slot, runner->open) {
        if (slot->is_live)
            obstacle_ask(&runner->obstacle, runner->client, slot->run.text);
        break;
    }
    struct poll_item watches[] = {{.fd = interrupt_fd}, {.fd = *worker_fd}};
    int wait_ms = g_hash_table_size(runner->open) && !may_take_row(runner) ? REDRAW_MS : 0;
    if (client_poll(runner->client, NULL, watches, G_N_ELEMENTS(watches), wait_ms, err) < 0)
        return -1;
    if ((watches[0].ready && interrupt_take(interrupt_fd)) ||
        (!runner->tally->interrupted && has_lost_reader())) {
        runner->tally->interrupted = true;
        EACH_VALUE (const struct slot, slot, runner->open)
            interrupt_row(slot);
    }
    if (watches[1].ready) {
        abandon(runner, "the batch's worker has ended");
        *worker_fd = -1;
    }
    return 0;
}

bool batch_runner_run(const struct batch_plan *plan, struct batch_tally *tally)
{
    g_autoptr(GHashTable) open = g_hash_table_new(NULL, NULL);
    struct runner runner = {plan, tally, plan->client, .open = open};
    struct error err;
    int interrupt_fd = interrupt_catch();
    int worker_fd = plan->client->worker ? plan->client->worker->fd : -1;
    batch_rows_rewind(plan->rows);
    while (runner.slots.length || may_take_row(&runner)) {
        for (size_t i = 0; i < ROWS_IN_ONE_PASS && may_take_row(&runner); i++)
            if (take_row(&runner, &err) < 0)
                abandon(&runner, err.text);
        draw_bar(&runner);
        if (wait_for_answers(&runner, interrupt_fd, &worker_fd, &err) < 0) {
            abandon(&runner, err.text);
            break;
        }
        hand_over_rows(&runner);
    }
    client_cancel(plan->client, &runner.obstacle);
    g_queue_clear_full(&runner.slots, slot_destroy);
    erase_bar(&runner);
    return !runner.is_abandoned;
}

void batch_runner_leave(struct client *client, struct batch_tally *tally)
{
    if (tally->waiting && !tally->interrupted)
        private_worker_release(client->worker, EXIT_POLICY_DRAINING, &(struct error){0});
}
