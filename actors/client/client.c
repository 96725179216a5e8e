#include "actors/client/client.h"

#include <string.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/id.h"
#include "common/host/settings.h"
#include "common/transport/context.h"

#define WELCOME_TIMEOUT_MS 60000
#define REMOTE_WELCOME_TIMEOUT_MS 15000
#define WAIT_SLICE_MS 250

struct client *client_open(int64_t worker_slots, struct error *err)
{
    struct client *client = g_new(struct client, 1);
    *client = (struct client){.presence_fd = -1, .opened_ms = clock_monotonic_ms()};
    struct id id = id_random();
    struct settings checked_for_the_others;
    if (settings_read(&checked_for_the_others, err) == 0 && transport_start(err) == 0 &&
        (client->uplink = uplink_open(NULL, err))) {
        client->home = client->uplink->home;
        client->on_fleet = client->uplink->to_fleet;
    }
    /* The worker goes first, so that it loads while the broker opens its journal. */
    if (client->home && (client->presence_fd = home_lock_peer(client->home, id.text, err)) >= 0 &&
        (!worker_slots || client->on_fleet ||
         (client->worker = private_worker_start(client->home, worker_slots, err))) &&
        (client->link = link_open(client->uplink, id.text, true, err)))
        return client;
    client_close(client);
    return NULL;
}

static void free_packed(void *packed)
{
    g_string_free(packed, TRUE);
}

void client_close(struct client *client)
{
    if (!client)
        return;
    private_worker_end(client->worker);
    link_close(client->link);
    g_queue_clear_full(&client->set_aside, free_packed);
    if (client->presence_fd >= 0)
        close(client->presence_fd);
    uplink_close(client->uplink);
    g_free(client);
}

static int read_link(struct client *client, struct msg *answer, struct arena *arena,
                     struct error *err)
{
    while (link_read(client->link, answer, arena)) {
        if (answer->type == MSG_BROKEN)
            return error_set(err, "%s", answer->broken.error);
        client->welcomed = true;
        if (answer->id)
            return 1;
    }
    return 0;
}

int client_read(struct client *client, struct msg *answer, struct arena *arena, struct error *err)
{
    g_autoptr(GString) packed = g_queue_pop_head(&client->set_aside);
    if (!packed)
        return read_link(client, answer, arena, err);
    return msg_unpack(bytes_of(packed), answer, arena, err) < 0 ? -1 : 1;
}

static int wait_on_link(struct client *client, struct poll_item *others, size_t count, int wait_ms,
                        struct error *err)
{
    int64_t unanswered_ms = client->welcomed ? 0 : clock_monotonic_ms() - client->opened_ms;
    if (client->uplink->addresses && unanswered_ms > REMOTE_WELCOME_TIMEOUT_MS)
        return error_set(err,
                         "no broker answers at %s; check that one listens there, and that the key "
                         "was made for it",
                         client->uplink->addresses);
    if (unanswered_ms > WELCOME_TIMEOUT_MS)
        return error_set(err, "the broker does not answer; see %s/" HOME_LOG, client->home->path);
    if (link_before_sleep(client->link, &wait_ms, err) < 0)
        return -1;
    struct poll_item watches[POLL_ITEMS_MAX] = {{link_socket(client->link)}};
    for (size_t i = 0; i < count; i++)
        watches[i + 1] = others[i];
    poll_wait(watches, count + 1, wait_ms);
    for (size_t i = 0; i < count; i++)
        others[i].ready = watches[i + 1].ready;
    return 0;
}

int client_wait(struct client *client, struct poll_item *others, size_t count, int wait_ms,
                struct error *err)
{
    return wait_on_link(client, others, count, client->set_aside.length ? 0 : wait_ms, err);
}

int client_ask(struct client *client, struct msg request, struct msg *answer, struct arena *arena,
               struct error *err)
{
    int64_t id = link_request(client->link, request);
    for (;;) {
        int found = read_link(client, answer, arena, err);
        if (found < 0 || (!found && wait_on_link(client, NULL, 0, WAIT_SLICE_MS, err) < 0))
            return -1;
        if (found && answer->id == id)
            return answer->type == MSG_REFUSED ? error_set(err, "%s", answer->refused.error) : 0;
        if (found) {
            g_queue_push_tail(&client->set_aside, g_string_new(NULL));
            msg_pack(g_queue_peek_tail(&client->set_aside), answer);
        }
    }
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

#define APPEND(array, list) g_array_append_vals((array), (list).items, (guint)(list).count)
#define STEAL(list, array)                                                                         \
    ((list).items = arena_adopt(arena, g_array_steal((array), &(list).count)))

const struct msg_result *client_complete_result(struct client *client, struct msg_result page,
                                                struct msg_show show, struct arena *arena,
                                                struct error *err)
{
    g_autoptr(GArray) outputs = g_array_new(FALSE, FALSE, sizeof(struct result_output));
    g_autoptr(GArray) conversation = g_array_new(FALSE, FALSE, sizeof(struct result_message));
    g_autoptr(GArray) turns = g_array_new(FALSE, FALSE, sizeof(struct result_turn));
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(struct approval_row));
    for (;;) {
        APPEND(outputs, page.result->outputs);
        APPEND(conversation, page.result->conversation);
        APPEND(turns, page.result->turns);
        APPEND(pending, page.result->pending);
        if (!page.more)
            break;
        struct msg request = {.type = MSG_SHOW,
                              .run = page.result->id,
                              .show = {.brief = show.brief,
                                       .bare = show.bare,
                                       .outputs = outputs->len,
                                       .conversation = conversation->len,
                                       .turns = turns->len,
                                       .pending = pending->len}};
        struct msg answer;
        if (client_ask(client, request, &answer, arena, err) < 0)
            return NULL;
        page = answer.result;
    }
    struct result *result = (void *)arena_bytes(arena, page.result, sizeof *result);
    STEAL(result->outputs, outputs);
    STEAL(result->conversation, conversation);
    STEAL(result->turns, turns);
    STEAL(result->pending, pending);
    page.result = result;
    return (const void *)arena_bytes(arena, &page, sizeof page);
}

const struct msg_result *client_result(struct client *client, const char *run, struct msg_show show,
                                       struct arena *arena, struct error *err)
{
    struct msg answer;
    if (client_ask(client, (struct msg){.type = MSG_SHOW, .run = run, .show = show}, &answer, arena,
                   err) < 0)
        return NULL;
    return client_complete_result(client, answer.result, show, arena, err);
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
    struct msg request = {.type = MSG_LIST, .list = {.all = all}};
    for (struct msg answer;;) {
        if (client_ask(client, request, &answer, arena, err) < 0)
            return -1;
        APPEND(rows, answer.runs.runs);
        if (!answer.runs.more)
            return 0;
        request.list.before = g_array_index(rows, struct run_row, rows->len - 1).seq;
    }
}

const char *client_worker(struct client *client, struct error *err)
{
    if (client->on_fleet)
        return WORKER_FLEET;
    if (!client->worker)
        client->worker = private_worker_start(client->home, WORKER_SLOTS_USUAL, err);
    return client->worker ? client->worker->id.text : NULL;
}

bool client_carries(const struct client *client, const struct msg_result *page)
{
    return client->worker && g_strcmp0(client->worker->id.text, page->worker) == 0;
}
