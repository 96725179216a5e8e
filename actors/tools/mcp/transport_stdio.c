/* transport_stdio.c - a server that is our child, with one message on each line. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "actors/tools/mcp/mcp_transport.h"

#define PROBE_MS 1000
/* Between the end of its input and SIGTERM. */
#define EXIT_GRACE_MS 500
#define READ_BYTES (64 * KIB)
#define PRINTED_BYTES_MAX 800
/* Past this much unwritten input, the server's own requests go unanswered. */
#define BACKLOG_BYTES_MAX MCP_MESSAGE_BYTES_MAX

struct stdio {
    struct transport base;
    const struct child_spec *spec;
    struct child *child;
    struct capture *printed; /* standard error, and the lines of output that are not JSON */
    GString *line;           /* the output since the last newline */
    GString *backlog;        /* input, of which the first backlog_written bytes are done with */
    size_t backlog_written;
    size_t queued_total, written_total;
};

static size_t backlog_bytes(const struct stdio *stdio)
{
    return stdio->backlog->len - stdio->backlog_written;
}

static void enqueue(struct stdio *stdio, const json_t *message)
{
    g_autofree char *text = json_text(message);
    g_string_append_c(g_string_append(stdio->backlog, text), '\n');
    stdio->queued_total += strlen(text) + 1;
}

static void on_answer(void *context, const json_t *request)
{
    struct stdio *stdio = context;
    if (backlog_bytes(stdio) >= BACKLOG_BYTES_MAX)
        return;
    json_auto_t *answer = transport_answer(&stdio->base, request);
    enqueue(stdio, answer);
}

/* False when the server has closed its input. */
static bool write_input(struct stdio *stdio)
{
    ssize_t size = write(child_fds(stdio->child)->input,
                         stdio->backlog->str + stdio->backlog_written, backlog_bytes(stdio));
    if (size < 0)
        return errno == EAGAIN || errno == EINTR;
    stdio->written_total += (size_t)size;
    stdio->backlog_written += (size_t)size;
    if (stdio->backlog_written >= backlog_bytes(stdio)) {
        g_string_erase(stdio->backlog, 0, (gssize)stdio->backlog_written);
        stdio->backlog_written = 0;
    }
    return true;
}

static void take_line(struct stdio *stdio, const json_t *awaited, struct exchange *exchange)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    GString *line = stdio->line;
    size_t skip = g_str_has_prefix(line->str, byte_order_mark) ? strlen(byte_order_mark) : 0;
    json_auto_t *received = loose_parse(line->str + skip, line->len - skip);
    if (!received)
        capture_append(stdio->printed, line->str, line->len);
    json_t *reply = rpc_receive(received, exchange->reply ? NULL : awaited, on_answer, stdio);
    if (reply)
        exchange->reply = reply;
    g_string_truncate(line, 0);
}

/* False when the server has closed its output. */
static bool read_output(struct stdio *stdio, const json_t *awaited, struct exchange *exchange)
{
    char bytes[READ_BYTES];
    ssize_t size = read(child_fds(stdio->child)->output, bytes, sizeof bytes);
    if (size < 0)
        return errno == EAGAIN || errno == EINTR;
    for (const char *at = bytes, *end = bytes + size; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        const char *next = newline ? newline + 1 : end;
        g_string_append_len(stdio->line, at, next - at);
        if (newline)
            take_line(stdio, awaited, exchange);
        at = next;
    }
    if (size == 0)
        take_line(stdio, awaited, exchange);
    return size > 0;
}

/* Waits once, and reads and writes what it can. False when the server's output has ended. */
static bool pump(struct stdio *stdio, int wait_ms, const json_t *awaited, struct exchange *exchange)
{
    enum { INPUT, OUTPUT, ERRORS, END, WAKE };
    const struct child_fds *own = child_fds(stdio->child);
    struct pollfd fds[] = {
        [INPUT] = {backlog_bytes(stdio) ? own->input : -1, POLLOUT},
        [OUTPUT] = {own->output, POLLIN},
        [ERRORS] = {own->errors, POLLIN},
        [END] = {own->end, POLLIN},
        [WAKE] = {wait_hook_fd(stdio->base.tool_context->wait_hook), POLLIN},
    };
    poll(fds, G_N_ELEMENTS(fds), wait_ms);
    if (fds[ERRORS].revents)
        child_read_errors(stdio->child, stdio->printed);
    bool is_listening = !fds[INPUT].revents || write_input(stdio);
    /* What it wrote before it went is read first. */
    if (fds[OUTPUT].revents)
        return read_output(stdio, awaited, exchange);
    return is_listening && !fds[END].revents;
}

/* Whether the server has read up to `message_end`, with or without the newline there. */
static bool has_read(const struct stdio *stdio, int input_fd, size_t message_end)
{
    int in_pipe = 0;
    ioctl(input_fd, FIONREAD, &in_pipe);
    return stdio->written_total - (size_t)in_pipe + 1 >= message_end;
}

static struct child_result stop(struct stdio *stdio, int grace_ms)
{
    struct child_result result = {.errors = stdio->printed};
    child_stop(&stdio->child, grace_ms, &result);
    stdio->base.connected = false;
    return result;
}

/* What is still in the pipe once the server is gone was surely not acted on. */
static struct child_result stop_and_audit(struct stdio *stdio, int grace_ms, size_t message_end,
                                          struct exchange *exchange)
{
    int input_fd = fcntl(child_fds(stdio->child)->input, F_DUPFD_CLOEXEC, 0);
    struct child_result result = stop(stdio, grace_ms);
    exchange->delivered = has_read(stdio, input_fd, message_end);
    if (input_fd >= 0)
        close(input_fd);
    return result;
}

static void report_end(const struct child_result *result, struct exchange *exchange,
                       struct arena *arena)
{
    exchange->end = EXCHANGE_BROKEN;
    exchange->cause = child_result_describe(result, arena);
    exchange->remedy = result->end == CHILD_NOT_STARTED
                           ? "install it, or correct its command"
                           : "try its command by hand, and name the variables that it needs in env";
}

static bool start(struct stdio *stdio, struct exchange *exchange, struct arena *arena)
{
    capture_destroy(stdio->printed);
    stdio->printed = capture_create(PRINTED_BYTES_MAX);
    g_string_truncate(stdio->line, 0);
    g_string_truncate(stdio->backlog, 0);
    stdio->backlog_written = stdio->queued_total = stdio->written_total = 0;

    struct child_result result = {.end = CHILD_NOT_STARTED};
    stdio->child = child_start(stdio->spec, false, &result.why);
    if (!stdio->child)
        report_end(&result, exchange, arena);
    return stdio->base.connected = stdio->child != NULL;
}

/* A server that has not even read the request would not read its cancellation either, and might
 * run it long after. */
static void withdraw(struct stdio *stdio, const json_t *cancellation, size_t message_end,
                     struct exchange *exchange)
{
    if (has_read(stdio, child_fds(stdio->child)->input, message_end)) {
        enqueue(stdio, cancellation);
        write_input(stdio);
        return;
    }
    stop_and_audit(stdio, 0, message_end, exchange);
    if (exchange->end == EXCHANGE_TIMED_OUT)
        exchange->cause = "did not read the request in time, and was stopped";
}

static struct exchange stdio_send(struct transport *transport, const struct outgoing *outgoing,
                                  struct arena *arena)
{
    struct stdio *stdio = (struct stdio *)transport;
    struct exchange exchange = {0};
    int wait_ms = INT_MAX;
    if (!transport_may_wait(transport, outgoing->deadline_ms, &wait_ms, &exchange) ||
        (!stdio->child && !start(stdio, &exchange, arena)))
        return exchange;
    enqueue(stdio, outgoing->message);
    size_t message_end = stdio->queued_total;
    exchange.delivered = true;
    if (!member(outgoing->message, "id")) {
        write_input(stdio); /* the next request finds out if this failed */
        return exchange;
    }

    do {
        bool is_alive = pump(stdio, wait_ms, outgoing->message, &exchange);
        if (exchange.reply)
            return exchange;
        if (stdio->line->len > MCP_MESSAGE_BYTES_MAX) {
            stop_and_audit(stdio, 0, message_end, &exchange);
            exchange_overflow(&exchange, arena);
            return exchange;
        }
        if (!is_alive) {
            struct child_result end = stop_and_audit(stdio, EXIT_GRACE_MS, message_end, &exchange);
            report_end(&end, &exchange, arena);
            return exchange;
        }
        wait_ms = INT_MAX;
    } while (transport_may_wait(transport, outgoing->deadline_ms, &wait_ms, &exchange));

    if (outgoing->cancellation)
        withdraw(stdio, outgoing->cancellation, message_end, &exchange);
    return exchange;
}

static const char *stdio_printed(const struct transport *transport, struct arena *arena)
{
    const struct stdio *stdio = (const struct stdio *)transport;
    if (!stdio->printed)
        return NULL;
    char *text = arena_adopt(arena, capture_text(stdio->printed, transport->tool_context->secrets));
    return *g_strstrip(text) ? text : NULL;
}

static void stdio_disconnect(struct transport *transport)
{
    struct stdio *stdio = (struct stdio *)transport;
    if (stdio->child)
        stop(stdio, EXIT_GRACE_MS);
}

static void stdio_destroy(struct transport *transport)
{
    struct stdio *stdio = (struct stdio *)transport;
    stdio_disconnect(transport);
    capture_destroy(stdio->printed);
    g_string_free(stdio->line, TRUE);
    g_string_free(stdio->backlog, TRUE);
    g_free(stdio);
}

struct transport *transport_stdio_create(const struct tool_context *tool_context,
                                         const struct child_spec *spec)
{
    struct stdio *stdio = g_new(struct stdio, 1);
    *stdio = (struct stdio){
        .base = {stdio_send, stdio_printed, stdio_disconnect, stdio_destroy, tool_context, PROBE_MS,
                 .has_state = true},
        .spec = spec,
        .line = g_string_new(NULL),
        .backlog = g_string_new(NULL),
    };
    return &stdio->base;
}
