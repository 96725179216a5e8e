#include "actors/web/gateway.h"

#include <stdio.h>

#include "actors/client/blocking.h"
#include "common/base/clock.h"

#define RECALL_MS_MAX 5000

/* Nothing on standard input lists runs. */
static bool needs_rows(const struct gateway *gateway)
{
    return gateway->web_address.url != NULL;
}

static void on_record(void *context, const struct record *record)
{
    struct gateway *gateway = context;
    drafts_note(gateway->drafts, record);
    stories_note(gateway->stories, record);
    if (needs_rows(gateway))
        rows_note(gateway->rows, record);
    metrics_feed(gateway->metrics, record);
    traces_feed(gateway->traces, record);
}

static void on_delta(void *context, const struct msg *delta)
{
    drafts_add(((struct gateway *)context)->drafts, delta);
}

static void on_past_record(void *traces, const struct record *record)
{
    traces_recall(traces, record);
}

/* Reads the history of unfinished runs, newest first and as time allows, so that their spans get
 * their true start times. */
static int recall_unfinished(struct gateway *gateway, int64_t last_seq, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct run_row));
    int64_t deadline_ms = clock_monotonic_ms() + RECALL_MS_MAX;
    if (client_list_runs(gateway->client, false, rows, arena, err) < 0)
        return -1;
    for (guint i = 0; i < rows->len && clock_monotonic_ms() < deadline_ms; i++)
        if (client_read_history(gateway->client, g_array_index(rows, struct run_row, i).id,
                                last_seq, on_past_record, gateway->traces, err) < 0)
            return -1;
    return 0;
}

int gateway_connect(struct gateway *gateway, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    struct msg answer;
    if (!(gateway->traces = traces_create(err)) || !(gateway->client = client_open(0, err)) ||
        client_ask(gateway->client, (struct msg){.type = MSG_STATUS}, &answer, arena, err) < 0 ||
        (traces_are_on(gateway->traces) && recall_unfinished(gateway, answer.state.seq, err) < 0))
        return -1;
    gateway->started_ms = clock_wall_ms();
    gateway->mcp_calls = g_hash_table_new(g_str_hash, g_str_equal);
    gateway->metrics = metrics_create();
    gateway->role = answer.state.role;
    gateway->drafts = drafts_create();
    gateway->stories = stories_create();
    gateway->rows = rows_create(gateway->client);
    gateway->feed =
        feed_open(gateway->client, NULL, answer.state.seq, 0,
                  &(struct feed_handlers){on_record, on_delta, gateway, .is_passive = true}, err);
    return gateway->feed ? 0 : -1;
}

void gateway_clear(struct gateway *gateway)
{
    struct error unused;
    feed_close(gateway->feed);
    rows_destroy(gateway->rows);
    drafts_destroy(gateway->drafts);
    stories_destroy(gateway->stories);
    if (gateway->client)
        private_worker_release(gateway->client->worker, EXIT_POLICY_DRAINING, &unused);
    client_close(gateway->client);
    g_queue_clear_full(&gateway->openai_requests, g_free);
    g_clear_pointer(&gateway->mcp_calls, g_hash_table_unref);
    metrics_destroy(gateway->metrics);
    traces_destroy(gateway->traces);
    web_address_clear(&gateway->web_address);
}

const char *gateway_worker(struct gateway *gateway, bool on_fleet, struct error *err)
{
    gateway->client->on_fleet = on_fleet || gateway->client->uplink->to_fleet;
    return client_worker(gateway->client, err);
}

void gateway_pump(struct gateway *gateway)
{
    /* The gateway outlives these failures: the client keeps its requests for the next broker. */
    struct error err;
    if (client_dispatch(gateway->client, &err) < 0)
        log_line("%s", err.text);
    if (feed_dispatch(gateway->feed, &err) < 0)
        log_line("%s", err.text);
}

bool gateway_is_stopped(const struct gateway *gateway)
{
    if (!gateway->feed->broker_stopping || gateway->client->uplink->addresses)
        return false;
    fputs("troupe: the broker was stopped\n", stderr);
    return true;
}

int gateway_wait(struct gateway *gateway, int signal_fd, int request_fd, int wait_ms,
                 struct error *err)
{
    struct client *client = gateway->client;
    if (needs_rows(gateway))
        rows_before_sleep(gateway->rows, &wait_ms);
    struct poll_item watches[] = {{.fd = client->worker ? client->worker->fd : -1},
                                  {feed_before_sleep(gateway->feed), -1},
                                  {.fd = signal_fd},
                                  {.fd = request_fd}};
    if (client_wait(client, watches, G_N_ELEMENTS(watches), wait_ms, err) < 0)
        return -1;
    /* The worker has died, and its runs are paused. The next request that needs one starts another.
     */
    if (watches[0].ready)
        g_clear_pointer(&client->worker, private_worker_end);
    return 0;
}
