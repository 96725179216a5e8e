#include "common/wire.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <zmq.h>

#include "common/limits.h"

/* Above the requests that the largest batch has open. Past it messages are dropped, and whoever
 * asked asks again. */
#define QUEUE_MESSAGES_MAX 32768
/* A subscriber further behind than this loses events, and fetches them from the journal. */
#define EVENT_QUEUE_MESSAGES_MAX 8192
#define RECONNECT_FIRST_MS 5
#define RECONNECT_MAX_MS 200
#define BACKLOG 4096
/* Time for the last answers to leave a broker that is exiting. */
#define SERVER_LINGER_MS 200

struct wire {
    enum wire_kind kind;
    void *socket;
    zmq_msg_t frames[2];
};

/* One context, and so one pair of threads, serves all of a process's sockets. */
static void *context;
static unsigned open_count;

static void set(const struct wire *wire, int option, int value)
{
    int status = zmq_setsockopt(wire->socket, option, &value, sizeof value);
    g_assert(status == 0);
}

static bool binds(enum wire_kind kind)
{
    return kind == WIRE_SERVER || kind == WIRE_PUBLISHER;
}

static void configure(const struct wire *wire, const char *name)
{
    int64_t bytes_max = MESSAGE_BYTES_MAX;
    zmq_setsockopt(wire->socket, ZMQ_MAXMSGSIZE, &bytes_max, sizeof bytes_max);
    set(wire, ZMQ_LINGER, binds(wire->kind) ? SERVER_LINGER_MS : 0);
    set(wire, ZMQ_SNDHWM,
        wire->kind == WIRE_PUBLISHER ? EVENT_QUEUE_MESSAGES_MAX : QUEUE_MESSAGES_MAX);
    set(wire, ZMQ_BACKLOG, BACKLOG);
    set(wire, ZMQ_RECONNECT_IVL, RECONNECT_FIRST_MS);
    set(wire, ZMQ_RECONNECT_IVL_MAX, RECONNECT_MAX_MS);
    if (wire->kind == WIRE_SERVER) {
        set(wire, ZMQ_ROUTER_MANDATORY, 1);
        set(wire, ZMQ_ROUTER_HANDOVER, 1);
    }
    if (wire->kind == WIRE_PEER) {
        zmq_setsockopt(wire->socket, ZMQ_ROUTING_ID, name, strlen(name));
        /* Together these queue nothing while the broker is away, and probe on every reconnect. */
        set(wire, ZMQ_IMMEDIATE, 1);
        set(wire, ZMQ_PROBE_ROUTER, 1);
    }
}

static sigjmp_buf before_abort;

static void escape_abort(int signal_number)
{
    siglongjmp(before_abort, signal_number);
}

/* A context's first socket starts its threads, and ZeroMQ aborts if it cannot have them or their
 * descriptors. Asking beforehand would race with other processes. The context is then abandoned. */
static int start_context(struct error *err)
{
    struct sigaction usual;
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = escape_abort}, &usual);
    if (!sigsetjmp(before_abort, true)) {
        void *fresh = zmq_ctx_new();
        if (fresh && zmq_close(zmq_socket(fresh, ZMQ_PAIR)) == 0)
            context = fresh;
    }
    sigaction(SIGABRT, &usual, NULL);
    return context ? 0 : error_set(err, "cannot start ZeroMQ: too many processes or open files");
}

struct wire *wire_open(enum wire_kind kind, const char *endpoint, const char *name,
                       struct error *err)
{
    static const int types[] = {[WIRE_SERVER] = ZMQ_ROUTER,
                                [WIRE_PEER] = ZMQ_DEALER,
                                [WIRE_PUBLISHER] = ZMQ_XPUB,
                                [WIRE_SUBSCRIBER] = ZMQ_SUB};
    if (!context && start_context(err) < 0)
        return NULL;
    open_count++;
    struct wire *wire = g_new0(struct wire, 1);
    wire->kind = kind;
    zmq_msg_init(&wire->frames[0]);
    zmq_msg_init(&wire->frames[1]);
    wire->socket = zmq_socket(context, types[kind]);
    if (wire->socket) {
        configure(wire, name);
        if ((binds(kind) ? zmq_bind : zmq_connect)(wire->socket, endpoint) == 0)
            return wire;
    }
    error_set(err, "cannot open the socket %s: %s", endpoint, zmq_strerror(zmq_errno()));
    wire_close(wire);
    return NULL;
}

void wire_close(struct wire *wire)
{
    if (!wire)
        return;
    zmq_msg_close(&wire->frames[0]);
    zmq_msg_close(&wire->frames[1]);
    if (wire->socket)
        zmq_close(wire->socket);
    g_free(wire);
    if (--open_count == 0)
        zmq_ctx_term(g_steal_pointer(&context));
}

void wire_subscribe(struct wire *wire, const char *topic_prefix)
{
    zmq_setsockopt(wire->socket, ZMQ_SUBSCRIBE, topic_prefix, strlen(topic_prefix));
}

bool wire_send(struct wire *wire, const char *head, struct bytes body)
{
    /* The receiver would drop the connection, and a connecting one would never make another. */
    g_assert(body.size <= MESSAGE_BYTES_MAX);
    if (head && zmq_send(wire->socket, head, strlen(head), ZMQ_DONTWAIT | ZMQ_SNDMORE) < 0)
        return false;
    return zmq_send(wire->socket, body.data, body.size, ZMQ_DONTWAIT) >= 0;
}

static struct bytes bytes_in(zmq_msg_t *frame)
{
    return (struct bytes){zmq_msg_data(frame), zmq_msg_size(frame)};
}

bool wire_read(struct wire *wire, struct frames *frames)
{
    size_t wanted = wire->kind == WIRE_SERVER || wire->kind == WIRE_SUBSCRIBER ? 2 : 1;
    for (;;) {
        size_t count = 0;
        zmq_msg_t *frame;
        do {
            frame = &wire->frames[MIN(count, 1)];
            if (zmq_msg_recv(frame, wire->socket, ZMQ_DONTWAIT) < 0)
                return false;
            count++;
        } while (zmq_msg_more(frame));
        if (count == wanted) {
            *frames = (struct frames){.body = bytes_in(frame)};
            if (count == 2)
                frames->head = bytes_in(&wire->frames[0]);
            return true;
        }
    }
}

int wire_fd(const struct wire *wire)
{
    int fd = -1;
    size_t size = sizeof fd;
    zmq_getsockopt(wire->socket, ZMQ_FD, &fd, &size);
    return fd;
}

void wire_wait(struct wire_watch *watches, size_t count, int wait_ms)
{
    zmq_pollitem_t items[WIRE_WATCHES_MAX];
    g_assert(count <= WIRE_WATCHES_MAX);
    for (size_t i = 0; i < count; i++)
        items[i] = (zmq_pollitem_t){.socket = watches[i].wire ? watches[i].wire->socket : NULL,
                                    .fd = watches[i].fd,
                                    .events = ZMQ_POLLIN};
    bool any = zmq_poll(items, (int)count, wait_ms) > 0;
    for (size_t i = 0; i < count; i++)
        watches[i].ready = any && items[i].revents;
}
