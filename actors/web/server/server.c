#include "actors/web/server/server.h"

#include <string.h>

#include "actors/web/server/routes.h"
#include "common/base/clock.h"
#include "common/base/each.h"

/* A third of them are always left for short requests. Further ones wait in the kernel's queue. */
#define CONNECTIONS_MAX (3 * HELD_MAX)
/* For a connection that neither sends nor reads. */
#define IDLE_TIMEOUT_S 60
#define TICK_MS 1000

struct web_server {
    struct gateway *gateway;
    struct MHD_Daemon *daemon;
    GHashTable *exchanges;
    int64_t tick_ms;
    bool closing;
};

/* A client that is still sending may miss a response. So a body that is too large only for its
 * route is read to its end, and refused then. */
static void begin(struct exchange *exchange, const char *method, const char *path)
{
    const char *header = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    uint64_t length = header ? g_ascii_strtoull(header, NULL, 10) : 0;
    exchange->handler = routes_admit(exchange, method, path);
    if (exchange->handler && length > BODY_BYTES_MAX)
        exchange_check_size(exchange, length);
}

static void handle(struct exchange *exchange)
{
    /* The token may have been revoked while the body was arriving. */
    if (exchange_token_is_revoked(exchange))
        exchange_fail(exchange, MHD_HTTP_UNAUTHORIZED, "that token was revoked");
    else if (exchange_check_size(exchange, exchange->body_bytes) &&
             (exchange->takes_any_body || exchange_parse_body(exchange)))
        routes_dispatch(exchange, g_steal_pointer(&exchange->handler));
}

/* Called for the headers, for each part of the body, at its end, and again whenever a suspended
 * connection is resumed. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, UNUSED const char *version,
                                  const char *part, size_t *part_size, void **slot)
{
    struct web_server *server = context;
    struct exchange *exchange = *slot;
    if (server->closing && !(exchange && exchange->response))
        return MHD_NO;
    if (!exchange) {
        *slot = exchange = exchange_create(server->gateway, connection);
        g_hash_table_add(server->exchanges, exchange);
        begin(exchange, method, path);
        if (!exchange->status)
            return MHD_YES;
    } else if (*part_size) {
        /* No response can be given in the middle of a body. */
        if (!exchange->body_bytes_max || exchange->body_bytes > 2 * BODY_BYTES_MAX)
            return MHD_NO;
        exchange_add_body(exchange, part, *part_size);
        *part_size = 0;
        return MHD_YES;
    } else if (!exchange->status && exchange->handler) {
        handle(exchange);
    }
    if (!exchange->response) {
        exchange_suspend(exchange);
        return MHD_YES;
    }
    return MHD_queue_response(connection, exchange->status, exchange->response);
}

static void on_completed(void *context, UNUSED struct MHD_Connection *connection, void **slot,
                         UNUSED enum MHD_RequestTerminationCode why)
{
    struct web_server *server = context;
    if (g_hash_table_remove(server->exchanges, *slot))
        exchange_destroy(g_steal_pointer(slot));
}

/* Decoded, a NUL would end the text there, and so name another budget or pipeline. */
static size_t unescape(UNUSED void *context, UNUSED struct MHD_Connection *connection, char *text)
{
    return strstr(text, "%00") ? strlen(text) : MHD_http_unescape(text);
}

struct web_server *web_server_open(struct gateway *gateway, int listen_fd, struct error *err)
{
    struct web_server *server = g_new(struct web_server, 1);
    *server = (struct web_server){gateway, .exchanges = g_hash_table_new(NULL, NULL)};
    /* Without MHD_USE_ERROR_LOG, so that no part of a request reaches a log. */
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, server,
        MHD_OPTION_LISTEN_SOCKET, listen_fd, MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_NOTIFY_COMPLETED, on_completed,
        server, MHD_OPTION_UNESCAPE_CALLBACK, unescape, NULL, MHD_OPTION_END);
    if (server->daemon)
        return server;
    error_set_errno(err, "cannot start the HTTP server");
    web_server_close(server);
    return NULL;
}

static void tick(struct web_server *server)
{
    EACH_VALUE (struct exchange, exchange, server->exchanges)
        exchange_tick(exchange, server->closing);
    server->tick_ms = clock_monotonic_ms() + TICK_MS;
}

void web_server_close(struct web_server *server)
{
    if (!server)
        return;
    /* The library cannot stop while a connection is suspended. */
    server->closing = true;
    tick(server);
    if (server->daemon) {
        MHD_run(server->daemon);
        MHD_stop_daemon(server->daemon);
    }
    g_hash_table_unref(server->exchanges);
    g_free(server);
}

int web_server_fd(const struct web_server *server)
{
    return MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

void web_server_pump(struct web_server *server, int *wait_ms)
{
    if (clock_monotonic_ms() >= server->tick_ms)
        tick(server);
    MHD_run(server->daemon);
    MHD_UNSIGNED_LONG_LONG due_ms;
    if (MHD_get_timeout(server->daemon, &due_ms) == MHD_YES && due_ms < (unsigned)*wait_ms)
        *wait_ms = (int)due_ms;
}
