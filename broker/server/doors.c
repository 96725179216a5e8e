#include "broker/server/doors.h"

#include "broker/server/roles.h"
#include "common/address.h"
#include "common/clock.h"

/* ZeroMQ lets go of a port in the background. */
#define REBIND_TIMEOUT_MS 3000
#define REBIND_PAUSE_US 5000
#define EVENTS_DOOR "events"

struct door {
    struct wire *requests, *events;
    int64_t subscriptions;
};

struct doors {
    const char *listen;
    struct keys *keys;
    struct door local, remote;
    struct wire *gate;
    bool remote_first; /* the two are read in turn */
};

static struct wire *bind_local(const struct home *home, enum wire_kind kind, const char *name,
                               struct error *err)
{
    g_autofree char *endpoint = home_endpoint(home, name);
    return wire_open(kind, endpoint, NULL, err);
}

static struct wire *bind_remote(struct doors *doors, enum wire_kind kind, int64_t deadline_ms,
                                struct error *err)
{
    bool for_events = kind == WIRE_PUBLISHER;
    g_autofree char *endpoint = address_endpoint(doors->listen, for_events, err);
    struct wire_keys identity = keys_identity(doors->keys);
    struct wire *wire = NULL;
    while (endpoint &&
           !(wire = wire_open_secure(kind, (const char *[]){endpoint, NULL},
                                     for_events ? EVENTS_DOOR : "requests", &identity, err)) &&
           clock_monotonic_ms() < deadline_ms)
        g_usleep(REBIND_PAUSE_US);
    return wire;
}

static int open_remote(struct doors *doors, int64_t deadline_ms, struct error *err)
{
    return (doors->remote.events = bind_remote(doors, WIRE_PUBLISHER, deadline_ms, err)) &&
                   (doors->remote.requests = bind_remote(doors, WIRE_SERVER, deadline_ms, err))
               ? 0
               : -1;
}

static void close_door(struct door *door)
{
    g_clear_pointer(&door->requests, wire_close);
    g_clear_pointer(&door->events, wire_close);
    door->subscriptions = 0;
}

struct doors *doors_open(const struct home *home, const char *listen, struct keys *keys,
                         struct error *err)
{
    struct doors *doors = g_new(struct doors, 1);
    *doors = (struct doors){listen, keys};
    /* The gate comes first: ZeroMQ lets any key in while there is none to ask. */
    if ((!listen || ((doors->gate = wire_open(WIRE_GATE, NULL, NULL, err)) &&
                     open_remote(doors, 0, err) == 0)) &&
        (doors->local.events = bind_local(home, WIRE_PUBLISHER, HOME_EVENTS_SOCKET, err)) &&
        (doors->local.requests = bind_local(home, WIRE_SERVER, HOME_BROKER_SOCKET, err)))
        return doors;
    doors_close(doors);
    return NULL;
}

void doors_close(struct doors *doors)
{
    if (!doors)
        return;
    close_door(&doors->local);
    close_door(&doors->remote);
    wire_close(doors->gate);
    g_free(doors);
}

int doors_cut_connections(struct doors *doors, struct error *err)
{
    if (!doors->listen)
        return 0;
    close_door(&doors->remote);
    return open_remote(doors, clock_monotonic_ms() + REBIND_TIMEOUT_MS, err);
}

static bool admit(void *context, const char *door, const char *public_key)
{
    const struct key *key = keys_by_public(((struct doors *)context)->keys, public_key);
    return key && (!g_str_equal(door, EVENTS_DOOR) || role_may_subscribe(key->fact->row->role));
}

/* ZeroMQ reports the first subscription to a topic with a 1, and the end of the last with a 0. */
static void count_subscriptions(struct door *door)
{
    for (struct frames frames; wire_read(door->events, &frames);) {
        const uint8_t *first = frames.body.data;
        if (frames.body.size && *first <= 1)
            door->subscriptions += *first ? 1 : -1;
    }
}

bool doors_wait(struct doors *doors, int signal_fd, int wait_ms)
{
    enum { SIGNAL, LOCAL_REQUESTS, LOCAL_EVENTS, REMOTE_REQUESTS, REMOTE_EVENTS, GATE, COUNT };
    struct wire_watch watches[COUNT] = {{.fd = signal_fd},      {doors->local.requests},
                                        {doors->local.events},  {doors->remote.requests},
                                        {doors->remote.events}, {doors->gate}};
    wire_wait(watches, doors->gate ? COUNT : REMOTE_REQUESTS, wait_ms);
    if (watches[LOCAL_EVENTS].ready)
        count_subscriptions(&doors->local);
    if (watches[REMOTE_EVENTS].ready)
        count_subscriptions(&doors->remote);
    if (watches[GATE].ready)
        wire_keep_gate(doors->gate, admit, doors);
    return !watches[SIGNAL].ready;
}

bool doors_have_subscribers(const struct doors *doors)
{
    return doors->local.subscriptions > 0 || doors->remote.subscriptions > 0;
}

static bool identify(const struct doors *doors, const struct frames *frames, bool is_remote,
                     struct arrival *arrival)
{
    const struct key *key = is_remote ? keys_by_public(doors->keys, frames->key) : NULL;
    const char *route = frames->head.data;
    struct id id = {0};
    *arrival =
        (struct arrival){.role = key ? key->fact->row->role : PEER_OWNER, .body = frames->body};
    if (is_remote != (key != NULL) || frames->head.size != (size_t)(key ? 2 : 1) * ID_LENGTH)
        return false;
    memcpy(id.text, route, ID_LENGTH);
    g_snprintf(arrival->peer.text, sizeof arrival->peer.text, "%s%s%s", id.text, key ? "@" : "",
               key ? key->fact->row->name : "");
    return id_is_valid(id.text) &&
           (!key || memcmp(route + ID_LENGTH, key->tag.text, ID_LENGTH) == 0);
}

static bool read_door(struct doors *doors, bool is_remote, struct arrival *arrival)
{
    struct wire *wire = is_remote ? doors->remote.requests : doors->local.requests;
    for (struct frames frames; wire && wire_read(wire, &frames);) {
        if (identify(doors, &frames, is_remote, arrival))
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
        wire_send(wire, arena_bytes(arena, frames.head.data, frames.head.size), bytes_of(packed));
    }
    return false;
}

bool doors_read(struct doors *doors, struct arrival *arrival)
{
    doors->remote_first = !doors->remote_first;
    return read_door(doors, doors->remote_first, arrival) ||
           read_door(doors, !doors->remote_first, arrival);
}

void doors_send(struct doors *doors, const char *peer, struct bytes body)
{
    if (!peer_key(peer)) {
        wire_send(doors->local.requests, peer, body);
        return;
    }
    const struct key *key = keys_by_name(doors->keys, peer_key(peer));
    char route[2 * ID_LENGTH + 1];
    if (!key || !doors->remote.requests)
        return;
    g_snprintf(route, sizeof route, "%s%s", peer_id(peer).text, key->tag.text);
    wire_send(doors->remote.requests, route, body);
}

void doors_publish(struct doors *doors, const char *topic, struct bytes body)
{
    wire_send(doors->local.events, topic, body);
    if (doors->remote.events)
        wire_send(doors->remote.events, topic, body);
}

bool doors_turn_away(struct doors *doors, int signal_fd, int64_t duration_ms, const char *error)
{
    for (int64_t end_ms = clock_monotonic_ms() + duration_ms; clock_monotonic_ms() < end_ms;) {
        g_autoptr(Arena) arena = arena_create();
        g_autoptr(GString) packed = g_string_new(NULL);
        struct arrival arrival;
        struct msg request;
        struct error unused;
        if (!doors_wait(doors, signal_fd, clock_until_ms(end_ms, (int)duration_ms)))
            return false;
        if (!doors_read(doors, &arrival))
            continue;
        if (!arrival.body.size)
            msg_pack(packed, &(struct msg){.type = MSG_WELCOME});
        else if (msg_unpack(arrival.body, &request, arena, &unused) == 0 && request.id)
            msg_pack(packed,
                     &(struct msg){.type = MSG_BROKEN, .id = request.id, .broken = {error}});
        if (packed->len)
            doors_send(doors, arrival.peer.text, bytes_of(packed));
    }
    return true;
}
