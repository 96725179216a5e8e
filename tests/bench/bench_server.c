/* bench_server.c - a Chat Completions server on loopback that costs next to nothing, so that a
 * benchmark measures its client. Every request gets the same streamed reply.
 *
 *     bench-server [--delay-ms N]
 *
 * It prints its port, and exits when its standard input closes. For each byte there it prints how
 * many calls are open; `!` also ends the delay, for those and all later ones. For a digit it prints
 * instead how many requests have quoted that many whole replies. */
#include <err.h>
#include <errno.h>
#include <glib.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/limits.h"

#define REPLY_PIECE "[piece %02d of twenty]"
#define REPLY_PIECES 20
#define HEAD_BYTES_MAX (64 * KIB)
#define DELAY_MS_MAX 3600000
#define EVENTS_MAX 256

struct client {
    int fd;
    GString *head, *body;
    bool in_body;
    size_t body_bytes_left;
    int64_t due_ms;
    GList waiting; /* its data is set while it is in the queue */
};

struct server {
    int epoll_fd, listener;
    int64_t delay_ms;
    GString *reply, *text; /* on the wire, and as a client reads it */
    unsigned by_quotes[10];
    GQueue waiting; /* every delay is the same, so the first in is the first due */
    GHashTable *clients;
};

static void add_chunk(GString *reply, const char *data)
{
    g_string_append_printf(reply, "%zx\r\ndata: %s\n\n\r\n", strlen("data: \n\n") + strlen(data),
                           data);
}

#define CHUNK(fields)                                                                              \
    "{\"id\":\"chatcmpl-bench\",\"object\":\"chat.completion.chunk\",\"created\":1,"               \
    "\"model\":\"bench\"," fields "}"
#define CHOICE(delta, finish)                                                                      \
    CHUNK("\"choices\":[{\"index\":0,\"delta\":{" delta "},\"finish_reason\":" finish "}]")
#define CONTENT "\"content\":\"" REPLY_PIECE "\""

static GString *render_reply(GString *text)
{
    GString *reply = g_string_new("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
                                  "Transfer-Encoding: chunked\r\n\r\n");
    for (int i = 1; i <= REPLY_PIECES; i++) {
        g_autofree char *data = g_strdup_printf(CHOICE("%s" CONTENT, "null"),
                                                i == 1 ? "\"role\":\"assistant\"," : "", i);
        add_chunk(reply, data);
        g_string_append_printf(text, REPLY_PIECE, i);
    }
    add_chunk(reply, CHOICE("", "\"stop\""));
    add_chunk(reply, CHUNK("\"choices\":[],\"usage\":{\"prompt_tokens\":100,"
                           "\"completion_tokens\":100,\"total_tokens\":200}"));
    add_chunk(reply, "[DONE]");
    return g_string_append(reply, "0\r\n\r\n");
}

static void client_destroy(void *data)
{
    struct client *client = data;
    close(client->fd);
    g_string_free(client->head, TRUE);
    g_string_free(client->body, TRUE);
    g_free(client);
}

static void drop(struct server *server, struct client *client)
{
    if (client->waiting.data)
        g_queue_unlink(&server->waiting, &client->waiting);
    g_hash_table_remove(server->clients, client);
}

/* A reply is far smaller than a socket's buffer, which is full only if the client never reads. */
static bool send_all(const struct client *client, const char *bytes, size_t size)
{
    return send(client->fd, bytes, size, MSG_NOSIGNAL) == (ssize_t)size;
}

/* Takes bytes into the head. Once that is whole, *size becomes the count of those past it. */
static bool read_head(struct client *client, const char *bytes, size_t *size)
{
    static const char length_name[] = "\r\nContent-Length:";
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    GString *head = g_string_append_len(client->head, bytes, (gssize)*size);
    const char *end = strstr(head->str, "\r\n\r\n");
    if (!end)
        return head->len <= HEAD_BYTES_MAX;
    *size = head->len - (size_t)(end + strlen("\r\n\r\n") - head->str);
    g_string_truncate(head, (size_t)(end - head->str));
    const char *length = strcasestr(head->str, length_name);
    client->body_bytes_left = length ? g_ascii_strtoull(length + strlen(length_name), NULL, 10) : 0;
    client->in_body = true;
    return !strcasestr(head->str, "\r\nExpect:") || send_all(client, go_on, strlen(go_on));
}

static void count_quotes(struct server *server, const char *body)
{
    size_t quotes = 0;
    for (; (body = strstr(body, server->text->str)); body += server->text->len)
        quotes++;
    server->by_quotes[MIN(quotes, G_N_ELEMENTS(server->by_quotes) - 1)]++;
}

/* False when the client has gone, or sends anything but one request of known length at a time. */
static bool on_readable(struct server *server, struct client *client)
{
    char bytes[64 * KIB];
    ssize_t received = recv(client->fd, bytes, sizeof bytes, 0);
    if (received <= 0 || client->waiting.data)
        return received < 0 && errno == EAGAIN;
    size_t size = (size_t)received;
    if (!client->in_body && !read_head(client, bytes, &size))
        return false;
    if (!client->in_body)
        return true;
    if (size > client->body_bytes_left)
        return false;
    client->body_bytes_left -= size;
    g_string_append_len(client->body, bytes + (size_t)received - size, (gssize)size);
    if (client->body_bytes_left == 0) {
        count_quotes(server, client->body->str);
        g_string_truncate(client->body, 0);
        client->in_body = false;
        g_string_truncate(client->head, 0);
        client->due_ms = clock_monotonic_ms() + server->delay_ms;
        client->waiting.data = client;
        g_queue_push_tail_link(&server->waiting, &client->waiting);
    }
    return true;
}

/* Returns how long to sleep. */
static int answer_those_due(struct server *server)
{
    for (struct client *client; (client = g_queue_peek_head(&server->waiting));) {
        int wait_ms = clock_until_ms(client->due_ms, INT_MAX);
        if (wait_ms > 0)
            return wait_ms;
        g_queue_pop_head_link(&server->waiting)->data = NULL;
        if (!send_all(client, server->reply->str, server->reply->len))
            drop(server, client);
    }
    return -1;
}

static int watch(const struct server *server, int fd, void *owner)
{
    return epoll_ctl(server->epoll_fd, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){EPOLLIN, {.ptr = owner}});
}

static void accept_clients(struct server *server)
{
    for (int fd; (fd = accept4(server->listener, NULL, NULL, SOCK_NONBLOCK)) >= 0;) {
        struct client *client = g_new0(struct client, 1);
        client->fd = fd;
        client->head = g_string_new(NULL);
        client->body = g_string_new(NULL);
        g_hash_table_add(server->clients, client);
        if (watch(server, fd, client) < 0)
            err(1, "epoll_ctl");
    }
    if (errno != EAGAIN && errno != ECONNABORTED)
        err(1, "accept");
}

/* False at the end of the input. */
static bool take_order(struct server *server)
{
    char order;
    if (read(STDIN_FILENO, &order, 1) <= 0)
        return false;
    if (order == '!') {
        server->delay_ms = 0;
        for (const GList *link = server->waiting.head; link; link = link->next)
            ((struct client *)link->data)->due_ms = 0;
    }
    printf("%u\n",
           g_ascii_isdigit(order) ? server->by_quotes[order - '0'] : server->waiting.length);
    return fflush(stdout) == 0;
}

static void serve(struct server *server)
{
    for (;;) {
        struct epoll_event events[EVENTS_MAX];
        int count = epoll_wait(server->epoll_fd, events, EVENTS_MAX, answer_those_due(server));
        for (int i = 0; i < count; i++) {
            void *owner = events[i].data.ptr;
            if (owner == server)
                accept_clients(server);
            else if (owner && !on_readable(server, owner))
                drop(server, owner);
            else if (!owner && !take_order(server))
                return;
        }
    }
}

/* Returns the port. Accepted sockets inherit TCP_NODELAY. */
static int listen_on_loopback(struct server *server)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int fd = server->listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0 || watch(server, fd, server) < 0)
        err(1, "listening on loopback");
    return ntohs(address.sin_port);
}

int main(int argc, char **argv)
{
    struct server server = {.epoll_fd = epoll_create1(0)};
    if (argc != 1 &&
        (argc != 3 || strcmp(argv[1], "--delay-ms") != 0 ||
         !g_ascii_string_to_signed(argv[2], 10, 0, DELAY_MS_MAX, &server.delay_ms, NULL)))
        errx(2, "usage: bench-server [--delay-ms N], with N from 0 to %d", DELAY_MS_MAX);
    if (watch(&server, STDIN_FILENO, NULL) < 0)
        errx(2, "standard input must be a pipe or a terminal: the server runs until it closes");

    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    server.text = g_string_new(NULL);
    server.reply = render_reply(server.text);
    server.clients = g_hash_table_new_full(NULL, NULL, client_destroy, NULL);
    printf("%d\n", listen_on_loopback(&server));
    fflush(stdout);
    serve(&server);
    g_hash_table_destroy(server.clients);
    g_string_free(server.reply, TRUE);
    g_string_free(server.text, TRUE);
    return 0;
}
