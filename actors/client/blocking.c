#include "actors/client/blocking.h"

int client_poll(struct client *client, struct feed *feed, struct poll_item *others, size_t count,
                int wait_ms, struct error *err)
{
    struct poll_item watches[POLL_ITEMS_MAX] = {{feed ? feed_before_sleep(feed) : NULL, -1}};
    for (size_t i = 0; i < count; i++)
        watches[i + 1] = others[i];
    /* An earlier call that waited may have received answers, and left their handlers to run. */
    if (client_wait(client, watches, count + 1, client->answered.length ? 0 : wait_ms, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        others[i].ready = watches[i + 1].ready;
    if (client_dispatch(client, err) < 0)
        return -1;
    return feed ? feed_dispatch(feed, err) : 0;
}

static int poll_until(const bool *condition, struct client *client, struct feed *feed,
                      struct error *err)
{
    while (!*condition)
        if (client_poll(client, feed, NULL, 0, CLIENT_POLL_MS, err) < 0)
            return -1;
    return 0;
}

int client_catch_up(struct feed *feed, struct error *err)
{
    /* The socket is emptied first, so that deltas come before the records that follow them. */
    if (poll_until(&feed->main.is_live, feed->client, feed, err) < 0 ||
        feed_dispatch(feed, err) < 0)
        return -1;
    feed_refresh(feed);
    return poll_until(&feed->main.is_live, feed->client, feed, err);
}

static int check_accepted(const struct msg *answer, struct error *err)
{
    return answer->type == MSG_REFUSED ? error_set(err, "%s", answer->refused.error) : 0;
}

static const struct msg_result *result_in(const struct msg *answer, struct arena *arena)
{
    return (const void *)arena_bytes(arena, &answer->result, sizeof answer->result);
}

const struct msg_result *client_take_result(const struct future *future, struct feed *feed,
                                            struct error *err)
{
    if (check_accepted(&future->answer, err) < 0 || (feed && client_catch_up(feed, err) < 0))
        return NULL;
    return result_in(&future->answer, future->arena);
}

const struct msg_result *client_await_result(struct client *client, struct feed *feed,
                                             const char *run, struct msg_show show,
                                             struct arena *arena, struct error *err)
{
    struct future future = {arena};
    client_send_for(client, (struct msg){.type = MSG_SHOW, .run = run, .show = show}, ALL_PAGES,
                    &future);
    if (poll_until(&future.is_ready, client, feed, err) == 0)
        return client_take_result(&future, feed, err);
    client_cancel(client, &future);
    return NULL;
}

static int ask(struct client *client, struct msg request, size_t join_bytes, struct msg *answer,
               struct arena *arena, struct error *err)
{
    struct future future = {arena};
    client_send_for(client, request, join_bytes, &future);
    while (!future.is_ready) {
        if (client_wait(client, NULL, 0, CLIENT_POLL_MS, err) < 0 ||
            (client_receive(client, err) < 0 && !future.is_ready)) {
            client_cancel(client, &future);
            return -1;
        }
    }
    *answer = future.answer;
    return check_accepted(answer, err);
}

int client_ask(struct client *client, struct msg request, struct msg *answer, struct arena *arena,
               struct error *err)
{
    return ask(client, request, ONE_PAGE, answer, arena, err);
}

int client_ask_all(struct client *client, struct msg request, struct msg *answer,
                   struct arena *arena, struct error *err)
{
    return ask(client, request, ALL_PAGES, answer, arena, err);
}

const char *client_find_run(struct client *client, const char *prefix, struct arena *arena,
                            struct error *err)
{
    struct msg answer = {0};
    g_autofree char *lower = g_ascii_strdown(prefix, -1);
    if (*lower && g_str_is_ascii(lower) &&
        client_ask(client, (struct msg){.type = MSG_LIST, .list = {.prefix = lower, .all = true}},
                   &answer, arena, err) < 0)
        return NULL;
    struct run_row_list runs = answer.runs.runs;
    if (runs.count == 1)
        return runs.items[0].id;
    if (runs.count)
        error_set(err, "several runs start with '%s', such as %s and %s; give more of the id",
                  prefix, runs.items[0].id, runs.items[1].id);
    else
        error_set(err, "there is no run '%s'; `troupe ps --all` lists them", prefix);
    return NULL;
}

const struct msg_result *client_result(struct client *client, const char *run, struct msg_show show,
                                       struct arena *arena, struct error *err)
{
    struct msg request = {.type = MSG_SHOW, .run = run, .show = show};
    struct msg answer;
    return client_ask_all(client, request, &answer, arena, err) < 0 ? NULL
                                                                    : result_in(&answer, arena);
}

const struct pipeline *client_pipeline(struct client *client, const char *run, struct arena *arena,
                                       struct error *err)
{
    struct msg answer;
    if (client_ask(client, (struct msg){.type = MSG_RECALL, .run = run}, &answer, arena, err) < 0)
        return NULL;
    client->on_fleet = client->uplink->to_fleet || answer.definition.on_fleet;
    return answer.definition.pipeline;
}

int client_list_runs(struct client *client, bool all, GArray *rows, struct arena *arena,
                     struct error *err)
{
    struct msg answer;
    if (client_ask_all(client, (struct msg){.type = MSG_LIST, .list.all = all}, &answer, arena,
                       err) < 0)
        return -1;
    g_array_append_vals(rows, answer.runs.runs.items, (guint)answer.runs.runs.count);
    return 0;
}

struct history_reading {
    int64_t seq, last_seq;
    record_handler *handler;
    void *context;
};

static void on_history_record(void *context, const struct record *record)
{
    struct history_reading *reading = context;
    reading->seq = record->seq;
    if (record->seq <= reading->last_seq)
        reading->handler(reading->context, record);
}

int client_read_history(struct client *client, const char *run, int64_t last_seq,
                        record_handler *handler, void *context, struct error *err)
{
    struct history_reading reading = {0, last_seq, handler, context};
    for (bool more = true; more && reading.seq < last_seq;) {
        g_autoptr(Arena) arena = arena_create();
        struct msg request = {.type = MSG_HISTORY, .run = run, .history = {reading.seq}};
        struct msg page;
        struct error problem = {""};
        if (client_ask(client, request, &page, arena, err) < 0)
            return -1;
        more = paging_read_history(&page, on_history_record, &reading, &problem);
        if (*problem.text)
            return error_set(err, "%s", problem.text);
    }
    return 0;
}
