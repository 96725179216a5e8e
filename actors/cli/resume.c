/* resume.c - `troupe resume`, for one run or for all that have lost their worker. */
#include "actors/cli/commands.h"

#include "actors/cli/print.h"
#include "actors/cli/session.h"
#include "actors/cli/setup.h"
#include "common/base/each.h"

static int resume_one(const struct options *options, struct arena *arena)
{
    g_auto(Session) session = {options, arena};
    const struct msg_result *page;
    int status = session_find(&session, options->operands.items[0], &page);
    if (status)
        return status;
    if (page->result->status == RUN_CANCELLED && options->detach)
        return complain(EXIT_FAILED, "%s", describe_trouble(page, arena));
    /* A conversation's past can be long, and `troupe show` has it. */
    if ((status = session_show(&session, page->is_conversation ? page : NULL)) ||
        (status = session_resume(&session, page)))
        return status;
    return session_conclude(&session);
}

/* As opposed to by a person or a budget, which `--all` must not overrule. */
static bool was_stopped_by_outage(const struct run_row *row)
{
    return row->reason == PAUSE_NO_WORKER || row->reason == PAUSE_PROVIDER;
}

/* A run that has only notifications left is given the worker and nothing else. */
static int resume_on_worker(struct client *client, const struct run_row *row, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    const struct pipeline *pipeline = client_pipeline(client, row->id, arena, err);
    bool goes_on = was_stopped_by_outage(row);
    if (!pipeline)
        return -1;
    struct msg request = {.type = MSG_RESUME,
                          .run = row->id,
                          .resume = {client_worker(client, err), .only_offer = !goes_on}};
    return request.resume.worker ? client_ask(client, request, &(struct msg){0}, arena, err) : -1;
}

/* A run that was seen stopped may start again while another is being followed. */
static int follow_all(struct client *client, const GPtrArray *runs, bool wait, struct error *err)
{
    g_autofree int64_t *seen = g_new0(int64_t, runs->len);
    for (bool moved = true; moved;) {
        moved = false;
        for (guint i = 0; i < runs->len; i++) {
            g_autoptr(Arena) arena = arena_create();
            struct follow follow = {client,
                                    runs->pdata[i],
                                    NULL,
                                    -1,
                                    .patience = wait ? PATIENCE_ENDLESS : PATIENCE_NONE,
                                    .show = {.bare = true, .until = UNTIL_NO_WORK}};
            const struct msg_result *page = follow_run(&follow, arena, err);
            if (!page)
                return -1;
            moved |= page->run_seq != seen[i];
            seen[i] = page->run_seq;
        }
    }
    return 0;
}

static int report_all(struct client *client, const GPtrArray *runs, const struct options *options)
{
    int worst = EXIT_DONE;
    EACH_IN (const char, run, runs) {
        g_autoptr(Arena) arena = arena_create();
        struct error err;
        const struct msg_result *page =
            client_result(client, run, (struct msg_show){.bare = !options->json}, arena, &err);
        if (!page)
            return complain(EXIT_FAILED, "%s", err.text);
        if (options->json)
            print_result_json(page->result);
        else if (options->detach)
            print(stdout, PLAIN, "%s\n", run);
        else
            print(stdout, PLAIN, "%s %s\n", run,
                  describe_status(page->result->status, page->result->reason, arena));
        const char *trouble = options->detach ? NULL : describe_trouble(page, arena);
        if (trouble)
            worst = exit_status_join(worst, complain(exit_status_of(page), "%s", trouble));
    }
    return worst;
}

static int resume_all(const struct options *options, struct arena *arena)
{
    struct error err;
    g_autoptr(Client) client = client_open(0, &err);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct run_row));
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    if (!client || client_list_runs(client, false, rows, arena, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    int status = EXIT_DONE;
    for (guint i = rows->len; i-- > 0;) {
        const struct run_row *row = &g_array_index(rows, struct run_row, i);
        if (!was_stopped_by_outage(row) && !row->undelivered)
            continue;
        if (resume_on_worker(client, row, &err) < 0)
            status = complain(EXIT_FAILED, "run %s: %s", row->id, err.text);
        else
            g_ptr_array_add(runs, (char *)row->id);
    }
    if (!runs->len && !status)
        print(stderr, DIM, "No run has lost its worker.\n");
    if ((!options->detach && follow_all(client, runs, options->wait, &err) < 0) ||
        private_worker_release(client->worker,
                               options->detach ? EXIT_POLICY_DETACHED : EXIT_POLICY_DRAINING,
                               &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    return exit_status_join(status, report_all(client, runs, options));
}

int cli_resume(const struct options *options, struct arena *arena)
{
    if (options->all == (options->operands.count > 0))
        return complain(EXIT_USAGE, "usage: troupe resume ID, or troupe resume --all");
    if (options->all && (options->reload || options->rerun || options->budget_nanousd.known))
        return complain(EXIT_USAGE, "--reload, --rerun and --budget are for one run at a time");
    if (options->model && !options->reload)
        return complain(EXIT_USAGE,
                        "--model needs --reload, since the model's details come from the file");
    return options->all ? resume_all(options, arena) : resume_one(options, arena);
}
