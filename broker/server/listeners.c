#include "broker/server/listeners.h"

#include "broker/core/core.h"
#include "common/base/clock.h"
#include "common/transport/address.h"
#include "common/transport/auth.h"
#include "common/transport/poll.h"

/* ZeroMQ closes a socket in the background, so an address that this process has just given up may
 * stay in use for a moment. The first time, an address in use is more likely another program's. */
#define FIRST_BIND_TIMEOUT_MS 500
#define REBIND_TIMEOUT_MS 3000
#define REBIND_PAUSE_US 5000
#define EVENTS_DOMAIN "events"

/* The two sockets of one transport. */
struct listener {
    struct socket *requests, *events;
    struct subscriptions *subscriptions;
};

struct listeners {
    const char *listen;
    struct keys *keys;
    struct listener local, remote;
    struct socket *auth;
    GQueue new_prefixes;
    bool remote_first; /* they take turns, so that neither can starve the other */
};

static struct socket *bind_local(const struct home *home, enum socket_kind kind, const char *name,
                                 struct error *err)
{
    g_autofree char *endpoint = home_endpoint(home, name);
    return socket_open(kind, endpoint, NULL, err);
}

static bool may_retry(int64_t deadline_ms)
{
    g_usleep(REBIND_PAUSE_US);
    return clock_monotonic_ms() < deadline_ms;
}

static struct socket *bind_remote(struct listeners *listeners, enum socket_kind kind,
                                  int64_t deadline_ms, struct error *err)
{
    bool for_events = kind == SOCKET_PUBLISHER;
    g_autofree char *endpoint = address_endpoint(listeners->listen, for_events, err);
    struct curve_keys identity = keys_identity(listeners->keys);
    struct socket *socket = NULL;
    while (
        endpoint &&
        !(socket = socket_open_secure(kind, (const char *[]){endpoint, NULL},
                                      for_events ? EVENTS_DOMAIN : "requests", &identity, err)) &&
        may_retry(deadline_ms))
        continue;
    return socket;
}

static int open_remote(struct listeners *listeners, int64_t deadline_ms, struct error *err)
{
    while (!listeners->auth && !(listeners->auth = auth_open(err)) && may_retry(deadline_ms))
        continue;
    return listeners->auth &&
                   (listeners->remote.events =
                        bind_remote(listeners, SOCKET_PUBLISHER, deadline_ms, err)) &&
                   (listeners->remote.requests =
                        bind_remote(listeners, SOCKET_SERVER, deadline_ms, err))
               ? 0
               : -1;
}

static void close_listener(struct listener *listener)
{
    g_clear_pointer(&listener->requests, socket_close);
    g_clear_pointer(&listener->events, socket_close);
    g_clear_pointer(&listener->subscriptions, subscriptions_destroy);
}

struct listeners *listeners_open(const struct home *home, const char *listen, struct keys *keys,
                                 struct error *err)
{
    struct listeners *listeners = g_new(struct listeners, 1);
    *listeners = (struct listeners){listen, keys, .local.subscriptions = subscriptions_create(),
                                    .remote.subscriptions = subscriptions_create()};
    int64_t deadline_ms = clock_monotonic_ms() + FIRST_BIND_TIMEOUT_MS;
    if ((!listen || open_remote(listeners, deadline_ms, err) == 0) &&
        (listeners->local.events = bind_local(home, SOCKET_PUBLISHER, HOME_EVENTS_SOCKET, err)) &&
        (listeners->local.requests = bind_local(home, SOCKET_SERVER, HOME_BROKER_SOCKET, err)))
        return listeners;
    listeners_close(listeners);
    return NULL;
}

void listeners_close(struct listeners *listeners)
{
    if (!listeners)
        return;
    close_listener(&listeners->local);
    close_listener(&listeners->remote);
    socket_close(listeners->auth);
    g_queue_clear_full(&listeners->new_prefixes, g_free);
    g_free(listeners);
}

int listeners_drop_tcp_connections(struct listeners *listeners, struct error *err)
{
    if (!listeners->listen)
        return 0;
    close_listener(&listeners->remote);
    listeners->remote.subscriptions = subscriptions_create();
    return open_remote(listeners, clock_monotonic_ms() + REBIND_TIMEOUT_MS, err);
}

static bool is_allowed(void *context, const char *domain, const char *public_key)
{
    const struct key *key = keys_by_public(((struct listeners *)context)->keys, public_key);
    return key && (!g_str_equal(domain, EVENTS_DOMAIN) ||
                   core_role_may_send(key->fact->row->role, MSG_HISTORY));
}

static void read_subscriptions(struct listeners *listeners, const struct listener *listener)
{
    for (struct frames frames; socket_read(listener->events, &frames);) {
        const char *prefix = subscriptions_apply(listener->subscriptions, frames.body);
        if (prefix)
            g_queue_push_tail(&listeners->new_prefixes, g_strdup(prefix));
    }
}

bool listeners_wait(struct listeners *listeners, int signal_fd, int wait_ms)
{
    enum { SIGNAL, LOCAL_REQUESTS, LOCAL_EVENTS, REMOTE_REQUESTS, REMOTE_EVENTS, AUTH, COUNT };
    struct poll_item items[COUNT] = {{.fd = signal_fd},          {listeners->local.requests},
                                     {listeners->local.events},  {listeners->remote.requests},
                                     {listeners->remote.events}, {listeners->auth}};
    poll_wait(items, listeners->auth ? COUNT : REMOTE_REQUESTS, wait_ms);
    if (items[LOCAL_EVENTS].ready)
        read_subscriptions(listeners, &listeners->local);
    if (items[REMOTE_EVENTS].ready)
        read_subscriptions(listeners, &listeners->remote);
    if (items[AUTH].ready)
        auth_answer(listeners->auth, is_allowed, listeners);
    return !items[SIGNAL].ready;
}

bool listeners_have_subscribers(const struct listeners *listeners)
{
    return subscriptions_exist(listeners->local.subscriptions) ||
           subscriptions_exist(listeners->remote.subscriptions);
}

bool listeners_want(const struct listeners *listeners, const char *topic, const char *except)
{
    return subscriptions_match(listeners->local.subscriptions, topic, except) ||
           subscriptions_match(listeners->remote.subscriptions, topic, except);
}

char *listeners_take_new_prefix(struct listeners *listeners)
{
    return g_queue_pop_head(&listeners->new_prefixes);
}

/* False if the routing id is malformed, or does not carry the tag of the sender's key. */
static bool identify(const struct listeners *listeners, const struct frames *frames, bool is_remote,
                     struct incoming *incoming)
{
    const struct key *key = is_remote ? keys_by_public(listeners->keys, frames->key) : NULL;
    const char *route = frames->head.data;
    struct id id = {0};
    *incoming =
        (struct incoming){.role = key ? key->fact->row->role : PEER_OWNER, .body = frames->body};
    if (is_remote != (key != NULL) || frames->head.size != (size_t)(key ? 2 : 1) * ID_LENGTH)
        return false;
    memcpy(id.text, route, ID_LENGTH);
    g_snprintf(incoming->peer.text, sizeof incoming->peer.text, "%s%s%s", id.text, key ? "@" : "",
               key ? key->fact->row->name : "");
    return id_is_valid(id.text) &&
           (!key || memcmp(route + ID_LENGTH, key->tag.text, ID_LENGTH) == 0);
}

static bool read_listener(struct listeners *listeners, bool is_remote, struct incoming *incoming)
{
    struct socket *socket = is_remote ? listeners->remote.requests : listeners->local.requests;
    for (struct frames frames; socket && socket_read(socket, &frames);) {
        if (identify(listeners, &frames, is_remote, incoming))
            return true;
        g_autoptr(Arena) arena = arena_create();
        g_autoptr(GString) packed = g_string_new(NULL);
        struct msg request = {0};
        struct error unused;
        msg_unpack(frames.body, &request, arena, &unused);
        msg_pack(packed, &(struct msg){.type = MSG_REFUSED,
                                       .id = request.id,
                                       .refused = {"a peer's routing id must be 16 hexadecimal "
                                                   "digits, and over TCP then its key's tag"}});
        socket_send(socket, arena_bytes(arena, frames.head.data, frames.head.size),
                    bytes_of(packed));
    }
    return false;
}

bool listeners_read(struct listeners *listeners, struct incoming *incoming)
{
    listeners->remote_first = !listeners->remote_first;
    return read_listener(listeners, listeners->remote_first, incoming) ||
           read_listener(listeners, !listeners->remote_first, incoming);
}

void listeners_send(struct listeners *listeners, const char *peer, struct bytes body)
{
    if (!peer_key(peer)) {
        socket_send(listeners->local.requests, peer, body);
        return;
    }
    const struct key *key = keys_by_name(listeners->keys, peer_key(peer));
    char route[2 * ID_LENGTH + 1];
    if (!key || !listeners->remote.requests)
        return;
    g_snprintf(route, sizeof route, "%s%s", peer_id(peer).text, key->tag.text);
    socket_send(listeners->remote.requests, route, body);
}

void listeners_publish(struct listeners *listeners, const char *topic, struct bytes body)
{
    socket_send(listeners->local.events, topic, body);
    if (listeners->remote.events)
        socket_send(listeners->remote.events, topic, body);
}

bool listeners_refuse_all(struct listeners *listeners, int signal_fd, int64_t duration_ms,
                          const char *error)
{
    for (int64_t end_ms = clock_monotonic_ms() + duration_ms; clock_monotonic_ms() < end_ms;) {
        g_autoptr(Arena) arena = arena_create();
        g_autoptr(GString) packed = g_string_new(NULL);
        struct incoming incoming;
        struct msg request;
        struct error unused;
        if (!listeners_wait(listeners, signal_fd, clock_until_ms(end_ms, (int)duration_ms)))
            return false;
        if (!listeners_read(listeners, &incoming))
            continue;
        if (!incoming.body.size)
            msg_pack(packed, &(struct msg){.type = MSG_WELCOME, .welcome = {PROTOCOL_REVISION}});
        else if (msg_unpack(incoming.body, &request, arena, &unused) == 0 && request.id)
            msg_pack(packed,
                     &(struct msg){.type = MSG_BROKEN, .id = request.id, .broken = {error}});
        if (packed->len)
            listeners_send(listeners, incoming.peer.text, bytes_of(packed));
    }
    return true;
}
