#include "tests/unit/net/loopback.h"

#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/unit.h"

#define REPEAT_INTERVAL_MS 10

static bool put(int fd, const char *text)
{
    return !text || write(fd, text, strlen(text)) == (ssize_t)strlen(text);
}

static bool is_whole_request(const GString *request)
{
    const char *blank = strstr(request->str, "\r\n\r\n");
    const char *length = strstr(request->str, "Content-Length:");
    return blank && (!length || strlen(blank + 4) >= strtoul(strchr(length, ':') + 1, NULL, 10));
}

static bool log_request(int client, int log)
{
    g_autoptr(GString) request = g_string_new(NULL);
    char bytes[65536];
    while (!is_whole_request(request)) {
        ssize_t size = read(client, bytes, sizeof bytes);
        if (size <= 0)
            return false;
        g_string_append_len(request, bytes, size);
    }
    return put(log, request->str);
}

/* False if the connection is to be closed. */
static bool perform(const struct act *act, int client, int control)
{
    put(client, act->bytes);
    if (act->body) {
        g_autofree char *response = g_strdup_printf(
            "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n%s", strlen(act->body), act->body);
        put(client, response);
    }
    struct pollfd departure = {.fd = client, .events = POLLIN};
    while (act->repeated && put(client, act->repeated))
        if (poll(&departure, 1, REPEAT_INTERVAL_MS))
            break;
    char go;
    if (act->farewell && read(control, &go, 1) == 1) {
        put(client, act->farewell);
        shutdown(client, SHUT_RDWR);
        put(control, ".");
    }
    return !act->closes && !act->farewell;
}

static _Noreturn void serve(int listener, int log, int control, const struct act *acts,
                            size_t count)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (size_t next = 0;;) {
        int client = accept(listener, NULL, NULL);
        put(log, "<connected>");
        while (log_request(client, log) && next < count && perform(&acts[next++], client, control))
            continue;
        close(client);
    }
}

struct loopback *loopback_start(const struct act *acts, size_t count)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(listener, 4), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    int control[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, control), 0);

    struct loopback *server = g_new(struct loopback, 1);
    *server = (struct loopback){
        .port = ntohs(address.sin_port), .log = memfd_create("log", 0), .control = control[0]};
    snprintf(server->url, sizeof server->url, "http://127.0.0.1:%d", server->port);
    server->pid = fork();
    if (server->pid == 0)
        serve(listener, server->log, control[1], acts, count);
    assert_true(server->pid > 0);
    close(listener);
    close(control[1]);
    return server;
}

void loopback_destroy(struct loopback *server)
{
    kill(server->pid, SIGKILL);
    waitpid(server->pid, NULL, 0);
    close(server->log);
    close(server->control);
    g_free(server);
}

void loopback_close_idle(const struct loopback *server)
{
    char done;
    assert_true(put(server->control, "."));
    assert_int_equal(read(server->control, &done, 1), 1);
}

char *loopback_log(const struct loopback *server)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", server->log);
    char *log = NULL;
    assert_true(g_file_get_contents(path, &log, NULL, NULL));
    return log;
}

size_t loopback_count(const struct loopback *server, const char *part)
{
    g_autofree char *log = loopback_log(server);
    size_t count = 0;
    for (const char *at = strstr(log, part); at; at = strstr(at + 1, part))
        count++;
    return count;
}
