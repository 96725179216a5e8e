/* driver.c - gives a real broker's history to the metrics and the traces, as the gateway would.
 *
 * Usage: telemetry-driver [--after SEQ] [--until SEQ] [--recall] [--copies N] [--distinct]
 *
 * --recall recalls the records up to --after. --copies repeats each record for that many runs,
 * which are then all open at once; with --distinct each has a pipeline name of its own.
 *
 * It prints the metrics and "# EOF" when it has fed all, and again for each line that it reads. */
#include <stdio.h>

#include "actors/client/blocking.h"
#include "actors/telemetry/run_metrics.h"

struct driver {
    struct metrics *metrics;
    struct traces *traces;
    gint64 after, until, copies;
    gboolean recall, distinct;
};

static void on_record(void *context, const struct record *original)
{
    const struct driver *driver = context;
    if (original->seq <= driver->after && driver->recall)
        traces_recall(driver->traces, original);
    if (original->seq <= driver->after || original->seq > driver->until)
        return;
    for (gint64 i = 0; i < driver->copies; i++) {
        struct record record = *original;
        struct id id = id_from_bits((uint64_t)i);
        record.run = i ? id.text : record.run;
        if (driver->distinct && record.type == RECORD_RUN_STARTED)
            record.run_started.name = id.text;
        metrics_feed(driver->metrics, &record);
        traces_feed(driver->traces, &record);
    }
}

static int print_metrics(const struct driver *driver, struct client *client, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(struct run_row));
    struct msg state, budgets;
    if (client_ask(client, (struct msg){.type = MSG_STATUS}, &state, arena, err) < 0 ||
        client_ask(client, (struct msg){.type = MSG_BUDGET_SHOW}, &budgets, arena, err) < 0 ||
        client_list_runs(client, true, runs, arena, err) < 0)
        return -1;
    struct metrics_snapshot snapshot = {&state.state, budgets.budgets.budgets,
                                        .traces = traces_count(driver->traces)};
    for (guint i = 0; i < runs->len; i++)
        snapshot.runs[g_array_index(runs, struct run_row, i).status]++;
    g_autoptr(GString) page = g_string_new(NULL);
    metrics_render(driver->metrics, &snapshot, page);
    printf("%s# EOF\n", page->str);
    fflush(stdout);
    return 0;
}

static int drive(struct driver *driver, struct error *err)
{
    g_autoptr(Metrics) metrics = driver->metrics = metrics_create();
    g_autoptr(Traces) traces = driver->traces = traces_create(err);
    g_autoptr(Client) client = traces ? client_open(0, err) : NULL;
    struct feed_handlers handlers = {.on_record = on_record, .context = driver};
    g_autoptr(Feed) feed = client ? feed_open(client, NULL, 0, 0, &handlers, err) : NULL;
    if (!feed || client_catch_up(feed, err) < 0)
        return -1;
    for (int input = '\n'; input != EOF; input = getchar())
        if (input == '\n' && print_metrics(driver, client, err) < 0)
            return -1;
    return 0;
}

int main(int argc, char **argv)
{
    struct driver driver = {.until = G_MAXINT64, .copies = 1};
    const GOptionEntry entries[] = {{"after", .arg = G_OPTION_ARG_INT64, &driver.after},
                                    {"until", .arg = G_OPTION_ARG_INT64, &driver.until},
                                    {"copies", .arg = G_OPTION_ARG_INT64, &driver.copies},
                                    {"recall", .arg = G_OPTION_ARG_NONE, &driver.recall},
                                    {"distinct", .arg = G_OPTION_ARG_NONE, &driver.distinct},
                                    {NULL}};
    g_autoptr(GOptionContext) options = g_option_context_new(NULL);
    g_option_context_add_main_entries(options, entries, NULL);
    struct error err = {"bad usage"};
    if (g_option_context_parse(options, &argc, &argv, NULL) && drive(&driver, &err) == 0)
        return 0;
    fprintf(stderr, "%s\n", err.text);
    return 1;
}
