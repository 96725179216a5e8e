#include "actors/web/gateway.h"

#include "common/base/clock.h"

#define RECALL_MS_MAX 5000

static void on_record(void *context, const struct record *record)
{
    struct gateway *gateway = context;
    rows_note(gateway->rows, record);
    metrics_feed(gateway->metrics, record);
    traces_feed(gateway->traces, record);
}

static int recall_run(struct gateway *gateway, const char *run, int64_t last_seq, struct error *err)
{
    struct record record = {0};
    for (bool more = true; more && record.seq < last_seq;) {
        g_autoptr(Arena) arena = arena_create();
        struct msg request = {.type = MSG_HISTORY, .run = run, .history = {record.seq}};
        struct msg answer;
        if (client_ask(gateway->client, request, &answer, arena, err) < 0)
            return -1;
        EACH (event, answer.events.events) {
            if (record_unpack(*event, &record, arena, err) < 0)
                return -1;
            if (record.seq <= last_seq)
                traces_recall(gateway->traces, &record);
        }
        more = answer.events.more;
    }
    return 0;
}

/* So that the spans of runs under way have their true starts: newest first, as time allows. */
static int recall_unfinished(struct gateway *gateway, int64_t last_seq, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct run_row));
    int64_t deadline_ms = clock_monotonic_ms() + RECALL_MS_MAX;
    if (client_list_runs(gateway->client, false, rows, arena, err) < 0)
        return -1;
    for (guint i = 0; i < rows->len && clock_monotonic_ms() < deadline_ms; i++)
        if (recall_run(gateway, g_array_index(rows, struct run_row, i).id, last_seq, err) < 0)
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
    gateway->metrics = metrics_create();
    gateway->asker = asker_create(gateway->client);
    gateway->rows = rows_create(gateway->asker);
    gateway->tail = tail_open(gateway->client->uplink, gateway->asker, answer.state.seq, err);
    if (!gateway->tail)
        return -1;
    gateway->follower =
        (struct follower){.seq = answer.state.seq, .on_record = on_record, .context = gateway};
    tail_join(gateway->tail, &gateway->follower);
    return 0;
}

void gateway_clear(struct gateway *gateway)
{
    struct error unused;
    tail_close(gateway->tail);
    rows_destroy(gateway->rows);
    asker_destroy(gateway->asker);
    if (gateway->client)
        private_worker_release(gateway->client->worker, EXIT_POLICY_DRAINING, &unused);
    client_close(gateway->client);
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
    asker_pump(gateway->asker);
    tail_pump(gateway->tail);
}

int gateway_wait(struct gateway *gateway, int signal_fd, int http_fd, int wait_ms,
                 struct error *err)
{
    struct client *client = gateway->client;
    tail_tend(gateway->tail);
    rows_tend(gateway->rows, &wait_ms);
    struct poll_item watches[] = {{.fd = client->worker ? client->worker->fd : -1},
                                  {tail_socket(gateway->tail), -1},
                                  {.fd = signal_fd},
                                  {.fd = http_fd}};
    if (client_wait(client, watches, G_N_ELEMENTS(watches), wait_ms, err) < 0)
        return -1;
    /* It has died, and its runs are paused. The next that needs a worker starts another. */
    if (watches[0].ready)
        g_clear_pointer(&client->worker, private_worker_end);
    return 0;
}
