#include "common/wire.h"

#include <errno.h>
#include <sched.h>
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
#define RECONNECT_KEEN_MS 2
#define BACKLOG 4096
/* Time for the last answers to leave a broker that is exiting. */
#define SERVER_LINGER_MS 200
/* A network that has dropped a connection without a word is noticed within these. */
#define CONNECT_TIMEOUT_MS 2000
#define PING_MS 5000
#define PING_TIMEOUT_MS 10000
#define KEY_BYTES 32
#define GATE_ENDPOINT "inproc://zeromq.zap.01"

struct wire {
    enum wire_kind kind;
    void *socket;
    void *monitor; /* tells of refusals */
    bool refused;
    zmq_msg_t frames[2];
};

/* One context, and so one pair of threads, serves all of a process's sockets. */
static void *context;
static void *volatile idle_context; /* never read, but a leak checker must find it */
static unsigned open_count;
static GMutex context_lock; /* a wire belongs to one thread at a time, but each may have some */

static void set(const struct wire *wire, int option, int value)
{
    int status = zmq_setsockopt(wire->socket, option, &value, sizeof value);
    g_assert(status == 0);
}

static bool binds(enum wire_kind kind)
{
    return kind == WIRE_SERVER || kind == WIRE_PUBLISHER || kind == WIRE_GATE;
}

static void configure(const struct wire *wire, const char *name)
{
    int64_t bytes_max = MESSAGE_BYTES_MAX;
    zmq_setsockopt(wire->socket, ZMQ_MAXMSGSIZE, &bytes_max, sizeof bytes_max);
    set(wire, ZMQ_LINGER, binds(wire->kind) ? SERVER_LINGER_MS : 0);
    set(wire, ZMQ_SNDHWM,
        wire->kind == WIRE_PUBLISHER ? EVENT_QUEUE_MESSAGES_MAX : QUEUE_MESSAGES_MAX);
    set(wire, ZMQ_BACKLOG, BACKLOG);
    bool is_keen = wire->kind == WIRE_KEEN_PEER;
    set(wire, ZMQ_RECONNECT_IVL, is_keen ? RECONNECT_KEEN_MS : RECONNECT_FIRST_MS);
    set(wire, ZMQ_RECONNECT_IVL_MAX, is_keen ? 0 : RECONNECT_MAX_MS);
    if (wire->kind == WIRE_SERVER) {
        set(wire, ZMQ_ROUTER_MANDATORY, 1);
        set(wire, ZMQ_ROUTER_HANDOVER, 1);
    }
    if (wire->kind == WIRE_PEER || is_keen) {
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

/* libzmq starts its multicast library with the first context, and stops it with the last. That
 * reads /etc/protocols through NSS, in a hundred system calls. */
void wire_preload(void)
{
    idle_context = zmq_ctx_new();
}

/* The threads inherit SCHED_BATCH, and so do not interrupt their caller for each message, but take
 * what has gathered in one go. ZeroMQ's own option for this aborts where it is not allowed. */
static int start_patient_context(struct error *err)
{
    const struct sched_param none = {0};
    bool changed =
        sched_getscheduler(0) == SCHED_OTHER && sched_setscheduler(0, SCHED_BATCH, &none) == 0;
    int status = start_context(err);
    if (changed)
        sched_setscheduler(0, SCHED_OTHER, &none);
    return status;
}

static int hold_context(struct error *err)
{
    g_mutex_lock(&context_lock);
    int status = context ? 0 : start_patient_context(err);
    open_count += status == 0;
    g_mutex_unlock(&context_lock);
    return status;
}

static void set_text(const struct wire *wire, int option, const char *text)
{
    zmq_setsockopt(wire->socket, option, text, strlen(text));
}

static bool watch_for_refusals(struct wire *wire)
{
    static _Atomic unsigned count;
    g_autofree char *endpoint = g_strdup_printf("inproc://refusals-%u", count++);
    return zmq_socket_monitor(wire->socket, endpoint, ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) == 0 &&
           (wire->monitor = zmq_socket(context, ZMQ_PAIR)) &&
           zmq_connect(wire->monitor, endpoint) == 0;
}

/* False, and so never plain text, if this libzmq has no CURVE. */
static bool secure(struct wire *wire, const char *name, const struct wire_keys *keys)
{
    if (zmq_setsockopt(wire->socket, ZMQ_CURVE_SECRETKEY, keys->secret.text,
                       sizeof keys->secret.text) < 0)
        return false;
    set(wire, ZMQ_HEARTBEAT_IVL, PING_MS);
    set(wire, ZMQ_HEARTBEAT_TIMEOUT, PING_TIMEOUT_MS);
    if (binds(wire->kind)) {
        set(wire, ZMQ_CURVE_SERVER, 1);
        set_text(wire, ZMQ_ZAP_DOMAIN, name);
        return true;
    }
    set(wire, ZMQ_CONNECT_TIMEOUT, CONNECT_TIMEOUT_MS);
    set(wire, ZMQ_HANDSHAKE_IVL, PING_TIMEOUT_MS);
    set_text(wire, ZMQ_CURVE_PUBLICKEY, keys->public.text);
    set_text(wire, ZMQ_CURVE_SERVERKEY, keys->server.text);
    if (wire->kind != WIRE_PEER)
        return true;
    g_autofree char *routing_id = g_strconcat(name, wire_key_tag(keys->public.text).text, NULL);
    set_text(wire, ZMQ_ROUTING_ID, routing_id);
    return watch_for_refusals(wire);
}

static struct wire *create(enum wire_kind kind, const char *const *endpoints, const char *name,
                           const struct wire_keys *keys, struct error *err)
{
    static const int types[] = {
        [WIRE_SERVER] = ZMQ_ROUTER,  [WIRE_PEER] = ZMQ_DEALER,    [WIRE_KEEN_PEER] = ZMQ_DEALER,
        [WIRE_PUBLISHER] = ZMQ_XPUB, [WIRE_SUBSCRIBER] = ZMQ_SUB, [WIRE_GATE] = ZMQ_REP};
    if (hold_context(err) < 0)
        return NULL;
    struct wire *wire = g_new0(struct wire, 1);
    wire->kind = kind;
    zmq_msg_init(&wire->frames[0]);
    zmq_msg_init(&wire->frames[1]);
    wire->socket = zmq_socket(context, types[kind]);
    if (wire->socket)
        configure(wire, name);
    if (wire->socket && (!keys || secure(wire, name, keys))) {
        for (; *endpoints; endpoints++) {
            set(wire, ZMQ_IPV6, strchr(*endpoints, '[') != NULL);
            if ((binds(kind) ? zmq_bind : zmq_connect)(wire->socket, *endpoints) < 0)
                break;
        }
    }
    if (!*endpoints)
        return wire;
    error_set(err, "cannot open the socket %s: %s", *endpoints,
              zmq_errno() == ENODEV ? "give 0.0.0.0 or an IP address of this host, not a name"
                                    : zmq_strerror(zmq_errno()));
    wire_close(wire);
    return NULL;
}

struct wire *wire_open(enum wire_kind kind, const char *endpoint, const char *name,
                       struct error *err)
{
    return create(kind, (const char *[]){kind == WIRE_GATE ? GATE_ENDPOINT : endpoint, NULL}, name,
                  NULL, err);
}

struct wire *wire_open_secure(enum wire_kind kind, const char *const *endpoints, const char *name,
                              const struct wire_keys *keys, struct error *err)
{
    return create(kind, endpoints, name, keys, err);
}

struct wire_keys wire_make_keys(void)
{
    struct wire_keys keys = {0};
    if (zmq_curve_keypair(keys.public.text, keys.secret.text) < 0)
        g_error("this libzmq was built without CURVE");
    return keys;
}

bool wire_key_is_valid(const char *text)
{
    uint8_t bytes[KEY_BYTES];
    return strlen(text) == sizeof(struct wire_key) - 1 && zmq_z85_decode(bytes, text);
}

struct id wire_key_tag(const char *public_key)
{
    struct id tag;
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, public_key, -1);
    g_strlcpy(tag.text, digest, sizeof tag.text);
    return tag;
}

/* The frames of ZeroMQ's authentication protocol (RFC 27). */
enum {
    ZAP_VERSION,
    ZAP_REQUEST,
    ZAP_DOMAIN,
    ZAP_ADDRESS,
    ZAP_ID,
    ZAP_MECHANISM,
    ZAP_KEY,
    ZAP_FRAMES
};

void wire_keep_gate(struct wire *gate,
                    bool (*admit)(void *context, const char *door, const char *key),
                    void *admit_context)
{
    for (;;) {
        char frames[ZAP_FRAMES][NAME_BYTES_MAX + 1] = {0};
        int size = 0;
        size_t count = 0;
        for (int more = 1; more; count++) {
            size =
                zmq_recv(gate->socket, frames[MIN(count, ZAP_KEY)], NAME_BYTES_MAX, ZMQ_DONTWAIT);
            if (size < 0)
                return;
            zmq_getsockopt(gate->socket, ZMQ_RCVMORE, &more, &(size_t){sizeof more});
        }
        struct wire_key key = {0};
        bool admitted = count == ZAP_FRAMES && size == KEY_BYTES &&
                        g_str_equal(frames[ZAP_MECHANISM], "CURVE") &&
                        zmq_z85_encode(key.text, (uint8_t *)frames[ZAP_KEY], KEY_BYTES) &&
                        admit(admit_context, frames[ZAP_DOMAIN], key.text);
        const char *answer[] = {"1.0", frames[ZAP_REQUEST],      admitted ? "200" : "400",
                                "",    admitted ? key.text : "", ""};
        for (size_t i = 0; i < G_N_ELEMENTS(answer); i++)
            zmq_send(gate->socket, answer[i], strlen(answer[i]),
                     i + 1 < G_N_ELEMENTS(answer) ? ZMQ_SNDMORE : 0);
    }
}

bool wire_was_refused(struct wire *wire)
{
    char unused;
    while (wire->monitor && zmq_recv(wire->monitor, &unused, 1, ZMQ_DONTWAIT) >= 0)
        wire->refused = true;
    return wire->refused;
}

void wire_close(struct wire *wire)
{
    if (!wire)
        return;
    zmq_msg_close(&wire->frames[0]);
    zmq_msg_close(&wire->frames[1]);
    if (wire->monitor) {
        zmq_socket_monitor(wire->socket, NULL, 0);
        zmq_close(wire->monitor);
    }
    if (wire->socket)
        zmq_close(wire->socket);
    g_free(wire);
    g_mutex_lock(&context_lock);
    if (--open_count == 0)
        zmq_ctx_term(g_steal_pointer(&context));
    g_mutex_unlock(&context_lock);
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
            *frames =
                (struct frames){.body = bytes_in(frame), .key = zmq_msg_gets(frame, "User-Id")};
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
