#include "actors/client/client.h"

#include <unistd.h>

#include "actors/client/paging.h"
#include "actors/client/remedy.h"
#include "common/base/clock.h"
#include "common/base/each.h"
#include "common/base/id.h"
#include "common/host/settings.h"
#include "common/pipeline/variables.h"
#include "common/transport/context.h"

#define WELCOME_TIMEOUT_MS 60000
#define REMOTE_WELCOME_TIMEOUT_MS 15000
/* So that a flood of answers cannot keep the caller from its other work. */
#define RECEIVE_MESSAGES_MAX 64

struct request {
    int64_t id; /* of the page that is awaited */
    answer_handler *handler;
    void *context;
    struct future *future; /* instead of a handler */
    size_t join_bytes;
    struct msg next_page; /* the request, kept only if pages are to be joined */
    bool is_wait;         /* it changes nothing, and its answer may be days away */
    struct pages pages;
    struct msg answer;
    struct arena *arena; /* holds what these messages point to */
};

static void request_destroy(void *data)
{
    struct request *request = data;
    pages_finish(&request->pages, request->arena);
    arena_destroy(request->arena);
    g_free(request);
}

/* For just after a worker has been started with this process's environment. */
static void name_worker_variables(struct client *client)
{
    g_autoptr(Arena) arena = arena_create();
    struct variables variables = variables_here(arena);
    link_set_worker_variables(client->link, &variables);
}

struct client *client_open(int64_t worker_slots, struct error *err)
{
    struct client *client = g_new(struct client, 1);
    *client = (struct client){
        .presence_fd = -1,
        .opened_ms = clock_monotonic_ms(),
        .in_flight = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, request_destroy)};
    struct id id = id_random();
    /* Read only to report a bad setting here, and not in the log of the broker or the worker. */
    struct settings settings;
    if (settings_read(&settings, err) == 0 && transport_start(err) == 0 &&
        (client->uplink = uplink_open(NULL, err))) {
        client->home = client->uplink->home;
        client->on_fleet = client->uplink->to_fleet;
        /* With no worker, it need not race one to a broker that is starting. */
        client->uplink->backs_off = !worker_slots;
    }
    /* The worker goes first, so that it loads while the broker opens its journal. */
    if (client->home && (client->presence_fd = home_lock_peer(client->home, id.text, err)) >= 0 &&
        (!worker_slots || client->on_fleet ||
         (client->worker =
              private_worker_start(client->home, MAX(worker_slots, WORKER_SLOTS_USUAL), err))) &&
        (client->link = link_open(client->uplink, id.text, true, err))) {
        if (client->worker)
            name_worker_variables(client);
        return client;
    }
    client_close(client);
    return NULL;
}

void client_close(struct client *client)
{
    if (!client)
        return;
    private_worker_end(client->worker);
    link_close(client->link);
    g_hash_table_unref(client->in_flight);
    g_queue_clear_full(&client->answered, request_destroy);
    if (client->presence_fd >= 0)
        close(client->presence_fd);
    uplink_close(client->uplink);
    g_free(client);
}

static void transmit(struct client *client, struct request *request, struct msg msg)
{
    request->is_wait = msg.type == MSG_SHOW && msg.show.wait;
    request->id = link_request(client->link, msg);
    g_hash_table_insert(client->in_flight, &request->id, request);
}

static void start_request(struct client *client, struct msg msg, struct request fields)
{
    struct request *request = g_memdup2(&fields, sizeof fields);
    request->arena = arena_create();
    if (request->join_bytes) {
        g_autoptr(GString) packed = g_string_new(NULL);
        struct error unused;
        msg_pack(packed, &msg);
        /* The broker refuses a request that does not unpack, so that one has no second page. */
        if (msg_unpack(bytes_of(packed), &request->next_page, request->arena, &unused) < 0)
            request->join_bytes = ONE_PAGE;
    }
    transmit(client, request, msg);
}

void client_send(struct client *client, struct msg request, size_t join_bytes,
                 answer_handler *handler, void *context)
{
    start_request(
        client, request,
        (struct request){.handler = handler, .context = context, .join_bytes = join_bytes});
}

void client_send_for(struct client *client, struct msg request, size_t join_bytes,
                     struct future *future)
{
    client_cancel(client, future);
    future->is_ready = false;
    start_request(client, request,
                  (struct request){.context = future, .future = future, .join_bytes = join_bytes});
}

static void cancel_if_for(void *data, void *context)
{
    struct request *request = data;
    if (request->context != context)
        return;
    request->handler = NULL;
    request->future = NULL;
    request->join_bytes = ONE_PAGE;
}

void client_cancel(struct client *client, const void *context)
{
    GHashTableIter at = each_start(client->in_flight);
    for (struct request *request; (request = each_next(&at));) {
        cancel_if_for(request, (void *)context);
        if (request->context == context && request->is_wait) {
            link_forget(client->link, request->id);
            g_hash_table_iter_steal(&at);
            request_destroy(request);
        }
    }
    g_queue_foreach(&client->answered, cancel_if_for, (void *)context);
}

size_t client_requests_in_flight(const struct client *client)
{
    return g_hash_table_size(client->in_flight);
}

/* True if a further page is needed. */
static bool join_page(struct request *request, struct msg *page)
{
    bool more = request->join_bytes && paging_advance(&request->next_page, page);
    if (more || request->pages.bytes)
        pages_join(&request->pages, page);
    return more && request->pages.bytes < request->join_bytes;
}

static void take_page(struct client *client, struct request *request, struct msg page)
{
    if (join_page(request, &page)) {
        transmit(client, request, request->next_page);
        return;
    }
    pages_finish(&request->pages, request->arena);
    struct future *future = request->future;
    if (future) {
        arena_merge(future->arena, request->arena);
        *future = (struct future){future->arena, .is_ready = true, .answer = page};
        g_free(request);
    } else {
        request->answer = page;
        g_queue_push_tail(&client->answered, request);
    }
}

int client_receive(struct client *client, struct error *err)
{
    for (int left = RECEIVE_MESSAGES_MAX; left > 0; left--) {
        g_autoptr(Arena) arena = arena_create();
        struct msg msg;
        if (!link_read(client->link, &msg, arena))
            break;
        remedy_append_all(&msg, arena);
        if (msg.type == MSG_BROKEN)
            return error_set(err, "%s", msg.broken.error);
        client->welcomed = true;
        struct request *request;
        if (!g_hash_table_steal_extended(client->in_flight, &msg.id, NULL, (void **)&request))
            continue;
        arena_merge(request->arena, g_steal_pointer(&arena));
        take_page(client, request, msg);
    }
    return 0;
}

int client_dispatch(struct client *client, struct error *err)
{
    int status = client_receive(client, err);
    for (struct request *request; (request = g_queue_pop_head(&client->answered));) {
        if (request->handler)
            request->handler(request->context, &request->answer);
        request_destroy(request);
    }
    return status;
}

int client_wait(struct client *client, struct poll_item *others, size_t count, int wait_ms,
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

const char *client_worker(struct client *client, struct error *err)
{
    if (client->on_fleet)
        return WORKER_FLEET;
    if (!client->worker &&
        (client->worker = private_worker_start(client->home, WORKER_SLOTS_USUAL, err)))
        name_worker_variables(client);
    return client->worker ? client->worker->id.text : NULL;
}

bool client_carries(const struct client *client, const struct msg_result *page)
{
    return client->worker && g_strcmp0(client->worker->id.text, page->worker) == 0;
}
