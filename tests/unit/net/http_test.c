/* The HTTP client against a real server on loopback. */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actors/net/http.h"
#include "common/base/clock.h"
#include "tests/unit/net/loopback.h"
#include "tests/unit/rows.h"

#define PATIENCE_MS 30000
#define BRIEF_MS 200
#define FD_SCAN_MAX 256

/* Reads a body in which "." is filler and "!" is enough. */
struct reader {
    char body[64];
    char session[16];
    int heads;
    struct error err;
};

static void on_head(void *context, const struct http *http, UNUSED int status)
{
    struct reader *reader = context;
    const char *session = http_response_header(http, "session");
    g_strlcpy(reader->session, session ? session : "", sizeof reader->session);
    reader->heads++;
}

static enum http_reading on_body(void *context, const char *bytes, size_t size)
{
    struct reader *reader = context;
    g_autofree char *text = g_strndup(bytes, size);
    g_strlcat(reader->body, text, sizeof reader->body);
    if (strchr(text, '!'))
        return HTTP_ENOUGH;
    return strspn(text, ".") == size ? HTTP_FILLER : HTTP_CONTENT;
}

static struct http_request post(const char *url, struct reader *reader)
{
    return (struct http_request){.method = "POST",
                                 .url = url,
                                 .body = {"ask", 3},
                                 .deadline_ms = clock_monotonic_ms() + PATIENCE_MS,
                                 .idle_timeout_ms = PATIENCE_MS,
                                 .response_bytes_max = 4096,
                                 .on_head = on_head,
                                 .on_body = on_body,
                                 .context = reader};
}

static struct http_result send_post(struct http *http, const char *url)
{
    struct reader reader = {0};
    struct http_request request = post(url, &reader);
    return http_send(http, &request, &reader.err);
}

static const struct row {
    const char *name;
    struct act act;
    enum http_outcome outcome;
    int status;
    int idle_timeout_ms, timeout_ms;
    size_t bytes_max;
} rows[] = {
    {"a response", {.body = "a"}, HTTP_COMPLETE, 200},
    {"hints first", {"HTTP/1.1 103 Early Hints\r\n\r\n", .body = "a"}, HTTP_COMPLETE, 200},
    {"a redirect is not followed",
     {"HTTP/1.1 307 Go\r\nLocation: /b\r\nContent-Length: 0\r\n\r\n"},
     HTTP_COMPLETE,
     307},
    {"no answer", {.closes = true}, HTTP_BROKEN},
    {"a cut body",
     {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\na", .closes = true},
     HTTP_BROKEN,
     200},
    {"silence", {0}, HTTP_STALLED, .idle_timeout_ms = BRIEF_MS},
    {"endless filler", {OK_UNTIL_CLOSE, .repeated = "."}, HTTP_STALLED, 200, 5 * BRIEF_MS},
    {"endless content",
     {OK_UNTIL_CLOSE, .repeated = "a"},
     HTTP_EXPIRED,
     200,
     5 * BRIEF_MS,
     8 * BRIEF_MS},
    {"enough, and no end", {OK_UNTIL_CLOSE "!", .repeated = "a"}, HTTP_COMPLETE, 200},
    {"too many bytes", {OK_UNTIL_CLOSE, .repeated = "aaaa"}, HTTP_TOO_LARGE, 200, .bytes_max = 9},
};

static void ends_and_leaves_the_client_usable(void **state)
{
    const struct row *row = *state;
    g_autoptr(Loopback) server = loopback_start((struct act[]){row->act, {.body = "b"}}, 2);
    g_autoptr(Http) http = http_create();
    struct reader reader = {0};
    struct http_request request = post(server->url, &reader);
    if (row->idle_timeout_ms)
        request.idle_timeout_ms = row->idle_timeout_ms;
    if (row->timeout_ms)
        request.deadline_ms = clock_monotonic_ms() + row->timeout_ms;
    if (row->bytes_max)
        request.response_bytes_max = row->bytes_max;
    struct http_result result = http_send(http, &request, &reader.err);
    assert_int_equal(result.outcome, row->outcome);
    assert_int_equal(result.status, row->status);
    assert_int_equal(reader.heads, row->status != 0);
    assert_true(result.sent);
    assert_true(row->timeout_ms || clock_monotonic_ms() < request.deadline_ms);

    assert_int_equal(send_post(http, server->url).status, 200);
    assert_int_equal(loopback_count(server, "POST"), 2);
}

static int count_inherited_connections(void)
{
    int count = 0;
    for (int fd = STDERR_FILENO + 1; fd < FD_SCAN_MAX; fd++) {
        int family = 0;
        socklen_t size = sizeof family;
        getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &size);
        count += family == AF_INET && !(fcntl(fd, F_GETFD) & FD_CLOEXEC);
    }
    return count;
}

static void one_connection_serves_every_method(UNUSED void **state)
{
    const struct act acts[] = {{"HTTP/1.1 200 OK\r\nSession: s1\r\nContent-Length: 2\r\n\r\na!"},
                               {.body = "b"},
                               {.body = "c"}};
    g_autoptr(Loopback) server = loopback_start(acts, 3);
    g_autoptr(Http) http = http_create();
    struct reader reader = {0};
    struct http_request request = post(server->url, &reader);
    request.headers = (struct http_header_list){&(struct http_header){"X-A", "1"}, 1};
    http_send(http, &request, &reader.err);
    assert_string_equal(reader.session, "s1");
    request.method = "DELETE";
    request.body = (struct bytes){0};
    http_send(http, &request, &reader.err);
    request = post(server->url, &reader);
    http_send(http, &request, &reader.err);

    assert_string_equal(reader.body, "a!bc");
    assert_int_equal(loopback_count(server, "<connected>"), 1);
    assert_int_equal(loopback_count(server, "DELETE / "), 1);
    assert_int_equal(loopback_count(server, "X-A: 1\r\n"), 2);
    assert_int_equal(loopback_count(server, "\r\n\r\nask"), 2);
    assert_int_equal(count_inherited_connections(), 0);
}

static void a_request_is_never_sent_twice(UNUSED void **state)
{
    const struct act acts[] = {{.body = "a"}, {.closes = true}, {.body = "b"}};
    g_autoptr(Loopback) server = loopback_start(acts, 3);
    g_autoptr(Http) http = http_create();
    send_post(http, server->url);
    struct http_result result = send_post(http, server->url);
    assert_int_equal(result.outcome, HTTP_BROKEN);
    assert_true(result.sent);
    assert_int_equal(send_post(http, server->url).status, 200);
    assert_int_equal(loopback_count(server, "POST"), 3);
}

static void a_connection_closed_while_idle_is_replaced(UNUSED void **state)
{
    const struct act acts[] = {{.body = "a", .farewell = ""},
                               {.body = "b", .farewell = "HTTP/1.1 408 Idle\r\n\r\n"},
                               {.body = "c"}};
    g_autoptr(Loopback) server = loopback_start(acts, 3);
    g_autoptr(Http) http = http_create();
    for (size_t i = 0; i < G_N_ELEMENTS(acts); i++) {
        assert_int_equal(send_post(http, server->url).status, 200);
        if (acts[i].farewell)
            loopback_close_idle(server);
    }
}

static bool poll_until_mail(void *context, UNUSED int *wait_ms)
{
    char mail;
    return read(*(int *)context, &mail, 1) != 1;
}

static void mail_ends_a_wait(UNUSED void **state)
{
    int mailbox[2];
    assert_int_equal(pipe2(mailbox, O_NONBLOCK), 0);
    g_autoptr(Loopback) server = loopback_start(&(struct act){0}, 1);
    pid_t sender = fork();
    if (sender == 0) {
        while (!loopback_count(server, "ask"))
            g_usleep(1000);
        _exit(write(mailbox[1], "m", 1) != 1);
    }
    g_autoptr(Http) http = http_create();
    struct reader reader = {0};
    struct http_request request = post(server->url, &reader);
    request.wait_hook = &(struct wait_hook){mailbox[0], poll_until_mail, &mailbox[0]};
    struct http_result result = http_send(http, &request, &reader.err);
    assert_int_equal(result.outcome, HTTP_ABANDONED);
    assert_true(result.sent);
    assert_true(clock_monotonic_ms() < request.deadline_ms);
    waitpid(sender, NULL, 0);
}

static void a_proxy_is_used_except_for_loopback(UNUSED void **state)
{
    const struct act acts[] = {{.body = "a", .closes = true}, {"HTTP/1.1 403 No\r\n\r\n"}};
    g_autoptr(Loopback) proxy = loopback_start(acts, 2);
    g_autoptr(Loopback) server = loopback_start((struct act[]){acts[0], acts[0]}, 2);
    g_autofree char *by_name = g_strdup_printf("http://LocalHost:%d", server->port);
    setenv("all_proxy", proxy->url, 1);
    g_autoptr(Http) http = http_create();
    send_post(http, server->url);
    send_post(http, by_name);
    send_post(http, "http://model.invalid/");
    struct http_result tunnelled = send_post(http, "https://model.invalid/");
    unsetenv("all_proxy");
    assert_int_equal(loopback_count(server, "POST / "), 2);
    assert_int_equal(loopback_count(proxy, "POST http://model.invalid/ "), 1);
    assert_int_equal(loopback_count(proxy, "CONNECT model.invalid:443 "), 1);
    assert_false(tunnelled.sent);
    assert_int_equal(tunnelled.status, 0);
}

static void what_cannot_be_sent_is_refused(UNUSED void **state)
{
    g_autoptr(Loopback) server = loopback_start(NULL, 0);
    g_autoptr(Http) http = http_create();
    const char *urls[] = {"file:///dev/null", server->url + strlen("http://"), "http://a b/", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(urls); i++)
        assert_int_equal(send_post(http, urls[i]).outcome, HTTP_INVALID);
    const struct http_header headers[] = {{"A", "secret\r\nB: c"}, {"A: b", "c"}, {"", "c"}};
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++) {
        struct reader reader = {0};
        struct http_request request = post(server->url, &reader);
        request.headers = (struct http_header_list){&headers[i], 1};
        assert_int_equal(http_send(http, &request, &reader.err).outcome, HTTP_INVALID);
        assert_null(strstr(reader.err.text, "secret"));
    }
    assert_int_equal(loopback_count(server, "<connected>"), 0);
}

static int count_entries(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    int count = 0;
    while (g_dir_read_name(folder))
        count++;
    return count;
}

static void starting_opens_nothing(UNUSED void **state)
{
    int fds = count_entries("/proc/self/fd");
    struct error err;
    assert_int_equal(http_global_init(&err), 0);
    assert_int_equal(count_entries("/proc/self/fd"), fds);
    assert_int_equal(count_entries("/proc/self/task"), 1);
}

int main(void)
{
    clearenv();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(starting_opens_nothing),
        cmocka_unit_test(one_connection_serves_every_method),
        cmocka_unit_test(a_request_is_never_sent_twice),
        cmocka_unit_test(a_connection_closed_while_idle_is_replaced),
        cmocka_unit_test(mail_ends_a_wait),
        cmocka_unit_test(a_proxy_is_used_except_for_loopback),
        cmocka_unit_test(what_cannot_be_sent_is_refused),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return failed + RUN_ROWS(rows, ends_and_leaves_the_client_usable) != 0;
}
