#include "common/transport/socket.h"

#include <czmq.h>
#include <net/if.h>

#include "common/base/limits.h"
#include "common/transport/context.h"

/* More than the requests that the largest batch has open. Past it messages are dropped, and whoever
 * asked asks again. */
#define SEND_QUEUE_MESSAGES_MAX 32768
/* A subscriber further behind than this loses events, and fetches them from the journal. */
#define EVENT_QUEUE_MESSAGES_MAX 8192
#define RECEIVE_QUEUE_MESSAGES_MAX 1000
#define RECONNECT_FIRST_MS 5
#define RECONNECT_MAX_MS 200
#define RECONNECT_FAST_MS 2
#define BACKLOG 4096
/* czmq aborts past 1,024 sockets. The rest are for those that ZeroMQ has yet to finish closing. */
#define SOCKETS_MAX 1000
/* Time for the last answers to leave a broker that is exiting. */
#define SERVER_LINGER_MS 200
#define CONNECT_TIMEOUT_MS 2000
#define KEEPALIVE_IDLE_S 5
#define KEEPALIVE_INTERVAL_S 1
/* A connection that the network has dropped without notice is closed after this long. */
#define NETWORK_TIMEOUT_MS 10000

static const struct {
    int type;
    bool binds;
    size_t frame_count; /* of a message that it reads */
} kinds[] = {
    [SOCKET_SERVER] = {ZMQ_ROUTER, true, 2},     [SOCKET_PEER] = {ZMQ_DEALER, false, 1},
    [SOCKET_FAST_PEER] = {ZMQ_DEALER, false, 1}, [SOCKET_PUBLISHER] = {ZMQ_XPUB, true, 1},
    [SOCKET_SUBSCRIBER] = {ZMQ_SUB, false, 2},   [SOCKET_AUTH] = {ZMQ_REP, true, 0},
};

struct socket {
    enum socket_kind kind;
    zsock_t *zsock;
    void *handle; /* of zsock: messages go through libzmq, which needs no allocation for a frame */
    char **endpoints;
    zsock_t *refusals; /* gets a message each time that a server refuses the key */
    bool was_refused;
    bool is_drained; /* it had no message when last used, so the next will show on its descriptor */
    int fd;
    zmq_msg_t frames[2];
};

static _Atomic int open_sockets;

/* With no file name, czmq does not close the socket at exit, when a thread may still be using it.
 */
static zsock_t *create_zsock(int type, struct error *err)
{
    if (transport_check_descriptors(1, err) < 0)
        return NULL;
    if (++open_sockets <= SOCKETS_MAX)
        return zsock_new_checked(type, NULL, 0);
    open_sockets--;
    error_set(err, "cannot open a socket: a process may have %d at once", SOCKETS_MAX);
    return NULL;
}

static void destroy_zsock(zsock_t **zsock)
{
    open_sockets -= *zsock != NULL;
    zsock_destroy(zsock);
}

/* The queues and the linger are always set, since czmq takes its defaults from the environment. */
static void set_options(const struct socket *socket, const char *name)
{
    zsock_t *zsock = socket->zsock;
    bool is_fast = socket->kind == SOCKET_FAST_PEER;
    zsock_set_maxmsgsize(zsock, MESSAGE_BYTES_MAX);
    zsock_set_linger(zsock, kinds[socket->kind].binds ? SERVER_LINGER_MS : 0);
    zsock_set_sndhwm(zsock, socket->kind == SOCKET_PUBLISHER ? EVENT_QUEUE_MESSAGES_MAX
                                                             : SEND_QUEUE_MESSAGES_MAX);
    zsock_set_rcvhwm(zsock, RECEIVE_QUEUE_MESSAGES_MAX);
    zsock_set_backlog(zsock, BACKLOG);
    zsock_set_reconnect_ivl(zsock, is_fast ? RECONNECT_FAST_MS : RECONNECT_FIRST_MS);
    zsock_set_reconnect_ivl_max(zsock, is_fast ? 0 : RECONNECT_MAX_MS);
    if (kinds[socket->kind].type == ZMQ_ROUTER) {
        zsock_set_router_mandatory(zsock, 1);
        zsock_set_router_handover(zsock, 1);
    }
    if (kinds[socket->kind].type == ZMQ_DEALER) {
        zsock_set_identity(zsock, name);
        /* Queue nothing while the broker is away, and greet it on every connection. */
        zsock_set_immediate(zsock, 1);
        zsock_set_probe_router(zsock, 1);
    }
}

static int watch_for_refusals(struct socket *socket, struct error *err)
{
    static _Atomic unsigned count;
    g_autofree char *endpoint = g_strdup_printf("inproc://troupe-refusals-%u", count++);
    if (zmq_socket_monitor(socket->handle, endpoint, ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) < 0)
        return error_set_errno(err, "cannot open a socket");
    if (!(socket->refusals = create_zsock(ZMQ_PAIR, err)))
        return -1;
    open_sockets++; /* the monitor's own end */
    zsock_connect(socket->refusals, "%s", endpoint);
    return 0;
}

static int set_tcp_options(struct socket *socket, const char *name, const struct curve_keys *keys,
                           struct error *err)
{
    zsock_t *zsock = socket->zsock;
    if (!zsys_has_curve())
        return error_set(err, "this libzmq was built without CURVE, which TCP needs");
    /* ZeroMQ's own heartbeats must stay off: if one times out while the receive queue is full,
     * libzmq aborts. The kernel notices a lost host, and a peer's pings notice a frozen broker. */
    zsock_set_tcp_keepalive(zsock, 1);
    zsock_set_tcp_keepalive_idle(zsock, KEEPALIVE_IDLE_S);
    zsock_set_tcp_keepalive_intvl(zsock, KEEPALIVE_INTERVAL_S);
    zsock_set_tcp_maxrt(zsock, NETWORK_TIMEOUT_MS);
    zsock_set_curve_secretkey(zsock, keys->secret.text);
    if (kinds[socket->kind].binds) {
        zsock_set_curve_server(zsock, 1);
        zsock_set_zap_domain(zsock, name);
        return 0;
    }
    zsock_set_connect_timeout(zsock, CONNECT_TIMEOUT_MS);
    zsock_set_handshake_ivl(zsock, NETWORK_TIMEOUT_MS);
    zsock_set_curve_publickey(zsock, keys->public.text);
    zsock_set_curve_serverkey(zsock, keys->server.text);
    if (socket->kind != SOCKET_PEER)
        return 0;
    g_autofree char *routing_id = g_strconcat(name, curve_key_tag(keys->public.text).text, NULL);
    zsock_set_identity(zsock, routing_id);
    return watch_for_refusals(socket, err);
}

/* libzmq resolves a host's name to listen on only from 4.3.5, and a host's own name is often a
 * loopback address that no other host can reach. */
static bool names_a_host(const char *endpoint)
{
    if (!g_str_has_prefix(endpoint, "tcp://"))
        return false;
    const char *start = endpoint + strlen("tcp://"), *port = strrchr(start, ':');
    g_autofree char *host = g_strndup(start, port ? (size_t)(port - start) : 0);
    return g_ascii_isalpha(*host) && !g_hostname_is_ip_address(host) && !if_nametoindex(host);
}

static int cannot_open(const char *endpoint, int failure, struct error *err)
{
    return error_set(err, "cannot open the socket %s: %s", endpoint,
                     failure == ENODEV ? "give 0.0.0.0 or an IP address of this host, not a name"
                                       : zmq_strerror(failure));
}

static int attach(struct socket *socket, struct error *err)
{
    for (char **endpoint = socket->endpoints; *endpoint; endpoint++) {
        if (kinds[socket->kind].binds && names_a_host(*endpoint))
            return cannot_open(*endpoint, ENODEV, err);
        zsock_set_ipv6(socket->zsock, strchr(*endpoint, '[') != NULL);
        if ((kinds[socket->kind].binds ? zmq_bind : zmq_connect)(socket->handle, *endpoint) < 0)
            return cannot_open(*endpoint, errno, err);
    }
    return 0;
}

/* `keys` is NULL for a socket that is not on TCP. */
static struct socket *create(enum socket_kind kind, const char *const *endpoints, const char *name,
                             const struct curve_keys *keys, struct error *err)
{
    zsock_t *zsock = transport_start(err) == 0 ? create_zsock(kinds[kind].type, err) : NULL;
    if (!zsock)
        return NULL;
    struct socket *socket = g_new(struct socket, 1);
    *socket = (struct socket){kind, zsock, zsock_resolve(zsock), g_strdupv((char **)endpoints)};
    socket->fd = zsock_fd(zsock);
    zmq_msg_init(&socket->frames[0]);
    zmq_msg_init(&socket->frames[1]);
    set_options(socket, name);
    if ((!keys || set_tcp_options(socket, name, keys, err) == 0) && attach(socket, err) == 0)
        return socket;
    socket_close(socket);
    return NULL;
}

struct socket *socket_open(enum socket_kind kind, const char *endpoint, const char *name,
                           struct error *err)
{
    return create(kind, (const char *[]){endpoint, NULL}, name, NULL, err);
}

struct socket *socket_open_secure(enum socket_kind kind, const char *const *endpoints,
                                  const char *name, const struct curve_keys *keys,
                                  struct error *err)
{
    return create(kind, endpoints, name, keys, err);
}

void socket_close(struct socket *socket)
{
    if (!socket)
        return;
    zmq_msg_close(&socket->frames[0]);
    zmq_msg_close(&socket->frames[1]);
    if (socket->refusals) {
        zmq_socket_monitor(socket->handle, NULL, 0);
        open_sockets--;
    }
    destroy_zsock(&socket->refusals);
    destroy_zsock(&socket->zsock);
    g_strfreev(socket->endpoints);
    g_free(socket);
}

void socket_reconnect(struct socket *socket)
{
    socket->is_drained = false;
    for (char **endpoint = socket->endpoints; *endpoint; endpoint++)
        zmq_disconnect(socket->handle, *endpoint);
    struct error unused; /* the same endpoints were accepted before */
    attach(socket, &unused);
}

bool socket_was_refused(struct socket *socket)
{
    char unused;
    while (socket->refusals &&
           zmq_recv(zsock_resolve(socket->refusals), &unused, 1, ZMQ_DONTWAIT) >= 0)
        socket->was_refused = true;
    return socket->was_refused;
}

void socket_subscribe(struct socket *socket, const char *topic_prefix)
{
    socket->is_drained = false;
    zsock_set_subscribe(socket->zsock, topic_prefix);
}

void socket_unsubscribe(struct socket *socket, const char *topic_prefix)
{
    socket->is_drained = false;
    zsock_set_unsubscribe(socket->zsock, topic_prefix);
}

bool socket_send(struct socket *socket, const char *head, struct bytes body)
{
    /* The receiver would drop the connection, and a connecting one would never make another. */
    g_assert(body.size <= MESSAGE_BYTES_MAX);
    socket->is_drained = false;
    if (head && zmq_send(socket->handle, head, strlen(head), ZMQ_DONTWAIT | ZMQ_SNDMORE) < 0)
        return false;
    return zmq_send(socket->handle, body.data, body.size, ZMQ_DONTWAIT) >= 0;
}

static struct bytes bytes_in(zmq_msg_t *frame)
{
    return (struct bytes){zmq_msg_data(frame), zmq_msg_size(frame)};
}

bool socket_read(struct socket *socket, struct frames *frames)
{
    for (;;) {
        size_t count = 0;
        zmq_msg_t *frame;
        do {
            frame = &socket->frames[MIN(count, 1)];
            bool has_failed = zmq_msg_recv(frame, socket->handle, ZMQ_DONTWAIT) < 0;
            socket->is_drained = has_failed && errno == EAGAIN;
            if (has_failed)
                return false;
            count++;
        } while (zmq_msg_more(frame));
        if (count == kinds[socket->kind].frame_count) {
            *frames =
                (struct frames){.body = bytes_in(frame), .key = zmq_msg_gets(frame, "User-Id")};
            if (count == 2)
                frames->head = bytes_in(&socket->frames[0]);
            return true;
        }
    }
}

int socket_fd(const struct socket *socket)
{
    return socket->fd;
}

bool socket_has_input(struct socket *socket)
{
    socket->is_drained = socket->is_drained || !(zsock_events(socket->handle) & ZMQ_POLLIN);
    return !socket->is_drained;
}

void *socket_handle(struct socket *socket)
{
    socket->is_drained = false;
    return socket->handle;
}
