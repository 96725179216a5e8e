/* listing.c - `troupe ps`, `troupe show` and `troupe status`. */
#include "actors/cli/commands.h"

#include <inttypes.h>

#include "actors/cli/batch_listing.h"
#include "actors/cli/describe.h"
#include "actors/cli/print.h"
#include "actors/cli/request.h"
#include "actors/cli/show_calls.h"
#include "actors/cli/show_story.h"
#include "actors/cli/table.h"
#include "actors/cli/timeline.h"
#include "actors/client/blocking.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/pipeline/pipeline.h"

#define NAME_COLUMNS 24
#define TASK_COLUMNS 32

static const char *number(int64_t value, struct arena *arena)
{
    return arena_printf(arena, "%" PRId64, value);
}

static const char *local_time(int64_t time_ms, struct arena *arena)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(time_ms / 1000);
    return arena_adopt(arena, g_date_time_format(time, "%F %R"));
}

static void add_run(GPtrArray *cells, const struct run_row *row, const char *name,
                    struct arena *arena)
{
    const char *status = describe_status(row->status, row->reason, arena);
    if (row->wakes)
        status = arena_printf(arena, "%s (%s more)", status,
                              describe_duration(row->wakes - clock_wall_ms(), arena));
    if (row->held_back)
        status = "sleeping (until resumed)";
    if (row->undelivered)
        status = arena_printf(arena, "%s, not yet notified", status);
    table_add(cells, row->id, one_line(name, NAME_COLUMNS, arena), status,
              local_time(row->started, arena), number(row->turns, arena),
              describe_cost(row->cost_usd, arena), one_line(row->task, TASK_COLUMNS, arena));
}

static void add_batch(GPtrArray *cells, const struct run_row *row,
                      const struct batch_summary *summary, struct arena *arena)
{
    table_add(cells, "(batch)", one_line(row->name, NAME_COLUMNS, arena), summary->outcomes,
              local_time(summary->started, arena), number(summary->turns, arena),
              describe_cost(summary->cost_usd, arena),
              arena_printf(arena, "%zu row%s of %s", summary->rows, summary->rows == 1 ? "" : "s",
                           one_line(row->batch, BATCH_LABEL_BYTES_MAX, arena)));
}

/* A batch's line counts its finished rows too, so those are fetched if the list has any batch. */
static int add_runs_and_batches(GPtrArray *cells, struct client *client, struct run_row_list rows,
                                struct arena *arena, struct error *err)
{
    g_autoptr(GHashTable) summaries = NULL;
    EACH (row, rows) {
        if (!row->batch) {
            add_run(cells, row, row->name, arena);
            continue;
        }
        g_autoptr(GArray) members = summaries ? NULL : g_array_new(FALSE, FALSE, sizeof *row);
        if (members && batch_listing_rows(client, NULL, members, arena, err) < 0)
            return -1;
        if (members)
            summaries = batch_listing_summarise(members, arena);
        const struct batch_summary *summary = batch_listing_take(summaries, row);
        if (summary)
            add_batch(cells, row, summary, arena);
    }
    return 0;
}

int cli_ps(const struct options *options, struct arena *arena)
{
    struct error err;
    g_autoptr(Client) client = client_open(0, &err);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct run_row));
    if (!client ||
        (options->batch ? batch_listing_rows(client, options->batch, found, arena, &err)
                        : client_list_runs(client, options->all, found, arena, &err)) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    if (options->batch && !found->len)
        return complain(EXIT_FAILED, "there is no batch \"%s\"; `troupe ps --all` lists them",
                        options->batch);
    struct run_row_list rows = {(const void *)found->data, found->len};
    if (options->json) {
        print_json_list(run_row_shape(), rows.items, rows.count);
    } else if (rows.count) {
        g_autoptr(GPtrArray) cells = g_ptr_array_new();
        table_add(cells, "ID", options->batch ? "ROW" : "NAME", "STATUS", "STARTED", "TURNS",
                  "COST", "TASK");
        for (size_t i = rows.count; options->batch && i-- > 0;)
            add_run(cells, &rows.items[i], rows.items[i].batch_row ? rows.items[i].batch_row : "-",
                    arena);
        if (!options->batch && add_runs_and_batches(cells, client, rows, arena, &err) < 0)
            return complain(EXIT_FAILED, "%s", err.text);
        table_print(cells, 7);
        const char *said = NULL;
        EACH (row, rows)
            if (row->obstacle && g_strcmp0(row->obstacle, said) != 0)
                print(stderr, DIM, "%s: %s\n", row->id, said = row->obstacle);
    } else {
        print(stderr, DIM, "%s\n",
              options->all ? "No runs yet." : "No unfinished runs; --all lists the others.");
    }
    return EXIT_DONE;
}

static void print_run(const struct msg_result *page, struct arena *arena)
{
    const struct result *result = page->result;
    struct spending total = {0};
    spending_add(&total, result);
    print(stdout, BOLD, "%s", result->name);
    print(stdout, PLAIN, " · run %s · %s · %s\n", result->id,
          describe_status(result->status, result->reason, arena), describe_spending(&total, arena));
    const char *trouble = describe_trouble(page, arena);
    if (trouble)
        print(stdout, RED, "%s\n", trouble);
}

static void print_patches(const struct result *result)
{
    if (result->patches.count)
        print(stdout, BOLD, "\npatches\n");
    EACH (patch, result->patches)
        print(stdout, PLAIN, "%s · %" PRId64 " bytes%s\n", patch->name,
              patch->blob ? patch->blob->size : 0, patch->finished ? "" : " so far");
}

int cli_show(const struct options *options, struct arena *arena)
{
    struct error err;
    if (options->full && (options->json || options->request))
        return complain(EXIT_USAGE,
                        "--full goes alone; `troupe watch ID --json` has the same as JSON");
    g_autoptr(Client) client = client_open(0, &err);
    const char *run =
        client ? client_find_run(client, options->operands.items[0], arena, &err) : NULL;
    if (run && options->request)
        return show_request(client, run, options->request, arena);
    const struct msg_result *page =
        run ? client_result(client, run, (struct msg_show){.brief = !options->json}, arena, &err)
            : NULL;
    if (!page)
        return complain(EXIT_FAILED, "%s", err.text);
    if (options->json) {
        print_result_json(page->result);
        return EXIT_DONE;
    }
    print_run(page, arena);
    if (show_story(client, page, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    print_patches(page->result);
    if (timeline_print(client, page, &err) < 0 ||
        (options->full && show_full(client, run, page->seq, &err) < 0))
        return complain(EXIT_FAILED, "%s", err.text);
    EACH (request, page->result->pending) {
        print(stdout, PLAIN, "\n");
        request_print(stdout, request);
    }
    return EXIT_DONE;
}

static const char *join(struct texts items, struct arena *arena)
{
    g_autoptr(GString) text = g_string_new(NULL);
    EACH (item, items)
        g_string_append_printf(text, "%s%s", text->len ? "," : "", *item);
    return arena_text(arena, text->str);
}

static void print_state(const struct msg_state *state, struct arena *arena)
{
    print(stdout, PLAIN, "broker  pid %" PRId64 "\nevents  %s\n\n", state->broker_pid,
          state->events);
    EACH (row, state->providers)
        print(stdout, PLAIN, "%s/%s: %s%s%s\n\n", row->provider, row->model,
              provider_state_kind_names[row->state], row->error ? "; " : "",
              row->error ? row->error : "");
    if (!state->workers.count) {
        print(stdout, PLAIN, "No workers.\n");
        return;
    }
    g_autoptr(GPtrArray) workers = g_ptr_array_new();
    table_add(workers, "WORKER", "PID", "BUSY", "SLOTS", "TAGS", "WORKSPACE");
    EACH (worker, state->workers)
        table_add(workers,
                  arena_printf(arena, "%s%s", worker->name, worker->draining ? " (draining)" : ""),
                  number(worker->pid, arena), number(worker->busy, arena),
                  number(worker->slots, arena), join(worker->tags, arena),
                  worker->workspace_id ? worker->workspace_id : "(private)");
    table_print(workers, 6);
    g_autoptr(GPtrArray) actors = g_ptr_array_new();
    table_add(actors, "ACTOR", "PID", "KIND", "RUN", "WORKER");
    EACH (actor, state->actors)
        table_add(actors, actor->agent, number(actor->pid, arena), actor->kind,
                  actor->run ? actor->run : "(warm)", actor->worker);
    print(stdout, PLAIN, "\n");
    table_print(actors, 5);
}

int cli_status(const struct options *options, struct arena *arena)
{
    struct error err;
    struct msg answer;
    g_autoptr(Client) client = client_open(0, &err);
    if (!client || client_ask(client, (struct msg){.type = MSG_STATUS}, &answer, arena, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.text);
    if (client->uplink->events)
        answer.state.events = arena_adopt(arena, g_strjoinv(",", client->uplink->events));
    if (options->json)
        print_json(shape_to_json(msg_state_shape(), &answer.state));
    else
        print_state(&answer.state, arena);
    return EXIT_DONE;
}
