#include "actors/web/server/stdio_server.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "actors/client/blocking.h"
#include "actors/web/adapters/adapters.h"
#include "common/host/process.h"

#define READ_BYTES (64 * KIB)
#define WAIT_MS_MAX 250

struct stdio_server {
    struct gateway *gateway;
    struct exchange *arriving; /* the line that is being read, or NULL */
    GPtrArray *exchanges;      /* owns those that have been read */
};

static void take_input(struct stdio_server *server, const char *bytes, size_t size)
{
    while (size) {
        if (!server->arriving) {
            server->arriving = exchange_create(server->gateway, NULL);
            server->arriving->word_error = mcp_word_error;
            server->arriving->body_bytes_max = BODY_BYTES_MAX;
        }
        const char *end = memchr(bytes, '\n', size);
        exchange_add_body(server->arriving, bytes, end ? (size_t)(end - bytes) : size);
        if (!end)
            return;
        size -= (size_t)(end + 1 - bytes);
        bytes = end + 1;
        if (!server->arriving->body_bytes)
            continue;
        struct exchange *exchange = g_steal_pointer(&server->arriving);
        g_ptr_array_add(server->exchanges, exchange);
        if (exchange_check_size(exchange, exchange->body_bytes) && exchange_parse_body(exchange))
            mcp_receive(exchange);
    }
}

/* False once the input has ended. */
static bool read_input(struct stdio_server *server)
{
    char bytes[READ_BYTES];
    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) <= 0)
        return true;
    ssize_t size = read(STDIN_FILENO, bytes, sizeof bytes);
    if (size > 0)
        take_input(server, bytes, (size_t)size);
    return size > 0;
}

static void tick_and_sweep(struct stdio_server *server)
{
    for (guint i = server->exchanges->len; i-- > 0;) {
        struct exchange *exchange = server->exchanges->pdata[i];
        exchange_tick(exchange, false);
        if (exchange->is_answered || exchange->is_dropped)
            g_ptr_array_remove_index_fast(server->exchanges, i);
    }
}

static void destroy_exchange(void *exchange)
{
    exchange_destroy(exchange);
}

int stdio_server_run(struct gateway *gateway, int signal_fd, struct error *err)
{
    struct stdio_server server = {gateway, NULL, g_ptr_array_new_with_free_func(destroy_exchange)};
    int status = 0;
    while (status == 0 && !process_next_signal(signal_fd) && read_input(&server)) {
        gateway_pump(gateway);
        if (gateway_is_stopped(gateway))
            break;
        tick_and_sweep(&server);
        status = gateway_wait(gateway, signal_fd, STDIN_FILENO, WAIT_MS_MAX, err);
    }
    bool had_calls = server.exchanges->len > 0;
    g_clear_pointer(&server.arriving, exchange_destroy);
    g_ptr_array_unref(server.exchanges);
    if (status < 0 || !had_calls || gateway->feed->broker_stopping)
        return status;
    /* The broker answers in order, so by this answer it has the cancellations. */
    g_autoptr(Arena) arena = arena_create();
    return client_ask(gateway->client, (struct msg){.type = MSG_STATUS}, &(struct msg){0}, arena,
                      err);
}
