#include "actors/connection/link.h"

#include "actors/connection/local_broker.h"
#include "common/base/clock.h"
#include "common/base/limits.h"

/* A full queue can drop a request with no reconnect, so an unanswered one is sent again after this
 * long. */
#define RESEND_MS 5000
#define BROKER_CHECK_MS 100
/* After a failed start. */
#define BROKER_RETRY_MS 1000
#define PING_INTERVAL_MS 5000
#define PING_TIMEOUT_MS 10000

struct request {
    int64_t id;
    int64_t sent_ms;
    enum msg_type type;
    GString *packed;
    GList link;
};

/* The latest round of pings, whose ids run from first_id to last_id. */
struct pings {
    int64_t first_id, last_id;
    int64_t unanswered;
    int64_t sent_ms;
};

struct link {
    const struct uplink *uplink;
    struct socket *socket;
    bool starts_broker, welcomed;
    bool has_outdated_broker; /* by its latest welcome */
    pid_t broker_pid;
    int64_t broker_check_ms;
    struct pings pings;
    int64_t last_id;
    struct arena *variables_arena;
    const struct variables *worker_variables;
    GHashTable *requests; /* by id */
    GQueue by_age;        /* the same requests, least recently sent first */
};

static void request_destroy(struct request *request)
{
    g_string_free(request->packed, TRUE);
    g_free(request);
}

struct link *link_open(const struct uplink *uplink, const char *id, bool starts_broker,
                       struct error *err)
{
    struct link *link = g_new(struct link, 1);
    *link = (struct link){.uplink = uplink,
                          .starts_broker = starts_broker && !uplink->addresses,
                          .pings.sent_ms = clock_monotonic_ms(),
                          .requests = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL,
                                                            (GDestroyNotify)request_destroy)};
    if ((!link->starts_broker || local_broker_ensure(uplink->home, &link->broker_pid, err) == 0) &&
        (link->socket = uplink_connect(
             uplink, link->starts_broker && !uplink->backs_off ? SOCKET_FAST_PEER : SOCKET_PEER, id,
             err)))
        return link;
    link_close(link);
    return NULL;
}

void link_close(struct link *link)
{
    if (!link)
        return;
    socket_close(link->socket);
    g_hash_table_unref(link->requests);
    arena_destroy(link->variables_arena);
    g_free(link);
}

struct socket *link_socket(const struct link *link)
{
    return link->socket;
}

bool link_has_outdated_broker(const struct link *link)
{
    return link->has_outdated_broker;
}

/* An outdated broker would ignore the fields that it does not know, such as a pipeline's delegates.
 * It is sent only what it takes to replace it. */
static bool may_send(const struct link *link, enum msg_type type)
{
    if (type == MSG_PING)
        return true;
    return link->welcomed && (!link->has_outdated_broker || type == MSG_STOP || type == MSG_STATUS);
}

static void send_request(struct link *link, struct request *request)
{
    if (may_send(link, request->type))
        socket_send(link->socket, NULL, bytes_of(request->packed));
    request->sent_ms = clock_monotonic_ms();
    g_queue_push_tail_link(&link->by_age, &request->link);
}

void link_set_worker_variables(struct link *link, const struct variables *variables)
{
    arena_destroy(link->variables_arena);
    link->variables_arena = arena_create();
    link->worker_variables = COPY(link->variables_arena, variables, variables);
}

static bool can_offer_worker(enum msg_type type)
{
    return type == MSG_SUBMIT || type == MSG_RESUME || type == MSG_PROMPT || type == MSG_ANSWER ||
           type == MSG_INTERRUPT || type == MSG_CANCEL || type == MSG_CLOSE ||
           type == MSG_SCHEDULE_SET;
}

int64_t link_request(struct link *link, struct msg msg)
{
    struct request *request = g_new(struct request, 1);
    *request = (struct request){.id = ++link->last_id,
                                .type = msg.type,
                                .packed = g_string_sized_new(KIB),
                                .link.data = request};
    msg.id = request->id;
    msg.variables = can_offer_worker(msg.type) ? link->worker_variables : NULL;
    msg_pack(request->packed, &msg);
    g_hash_table_insert(link->requests, &request->id, request);
    send_request(link, request);
    return request->id;
}

static bool send_once(struct link *link, const struct msg *msg)
{
    if (!may_send(link, msg->type))
        return false;
    g_autoptr(GString) packed = g_string_sized_new(KIB);
    msg_pack(packed, msg);
    return socket_send(link->socket, NULL, bytes_of(packed));
}

void link_notify(struct link *link, struct msg msg)
{
    send_once(link, &msg);
}

static void resend_oldest(struct link *link)
{
    send_request(link, g_queue_pop_head_link(&link->by_age)->data);
}

void link_forget(struct link *link, int64_t id)
{
    struct request *request = g_hash_table_lookup(link->requests, &id);
    if (!request)
        return;
    g_queue_unlink(&link->by_age, &request->link);
    g_hash_table_remove(link->requests, &id);
}

/* False for an answer that has come before. */
static bool take_answer(struct link *link, const struct msg *answer)
{
    bool is_awaited = g_hash_table_contains(link->requests, &answer->id);
    if (answer->type != MSG_BROKEN)
        link_forget(link, answer->id);
    return is_awaited;
}

bool link_read(struct link *link, struct msg *msg, struct arena *arena)
{
    struct frames frames;
    while (socket_read(link->socket, &frames)) {
        struct error err;
        if (msg_unpack(frames.body, msg, arena, &err) < 0)
            *msg = (struct msg){
                .type = MSG_BROKEN,
                .broken = {arena_printf(arena, "the broker is of another version (%s)", err.text)}};
        if (msg->type == MSG_WELCOME) {
            link->welcomed = true;
            link->has_outdated_broker = msg->welcome.revision < PROTOCOL_REVISION;
            for (guint left = link->by_age.length; left > 0; left--)
                resend_oldest(link);
        }
        if (msg->id && msg->id >= link->pings.first_id && msg->id <= link->pings.last_id)
            link->pings.unanswered--;
        else if (!msg->id || take_answer(link, msg))
            return true;
    }
    return false;
}

/* A frozen broker's kernel keeps its connections open, so they would go on taking messages that are
 * meant for the standby that replaced it. ZeroMQ sends to its connections in rotation, so one ping
 * for each address reaches them all. */
static void check_connections(struct link *link, int64_t now_ms)
{
    struct pings *pings = &link->pings;
    if (now_ms - pings->sent_ms < (pings->unanswered ? PING_TIMEOUT_MS : PING_INTERVAL_MS))
        return;
    bool has_timed_out = pings->unanswered > 0;
    *pings = (struct pings){.first_id = link->last_id + 1, .sent_ms = now_ms};
    if (has_timed_out) {
        socket_reconnect(link->socket);
        return;
    }
    for (char **address = link->uplink->requests; *address; address++) {
        pings->last_id = ++link->last_id;
        pings->unanswered += send_once(link, &(struct msg){.type = MSG_PING, .id = link->last_id});
    }
}

int link_before_sleep(struct link *link, int *wait_ms, struct error *err)
{
    int64_t now_ms = clock_monotonic_ms();
    const struct request *oldest;
    while ((oldest = g_queue_peek_head(&link->by_age)) && now_ms - oldest->sent_ms >= RESEND_MS)
        resend_oldest(link);
    if (oldest)
        *wait_ms = clock_until_ms(oldest->sent_ms + RESEND_MS, *wait_ms);
    if (socket_was_refused(link->socket))
        return error_set(err,
                         "the broker refused the key %s: it is unknown there, or has been revoked",
                         link->uplink->key_path);
    if (link->has_outdated_broker && link->uplink->addresses)
        return error_set(err,
                         "the broker at %s is from an earlier version of troupe; upgrade it first",
                         link->uplink->addresses);
    if (link->has_outdated_broker)
        return error_set(err, "the running broker is from an earlier version of troupe; end it "
                              "with `troupe stop`, which pauses its runs, and then resume them");
    if (link->uplink->addresses)
        check_connections(link, now_ms);
    if (!link->starts_broker)
        return 0;
    int status = 0;
    if (now_ms >= link->broker_check_ms) {
        status = local_broker_ensure(link->uplink->home, &link->broker_pid, err);
        link->broker_check_ms = now_ms + (status < 0 ? BROKER_RETRY_MS : BROKER_CHECK_MS);
    }
    *wait_ms = clock_until_ms(link->broker_check_ms, *wait_ms);
    return status;
}
