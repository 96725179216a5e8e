/* transport_http.c - streamable HTTP: a POST for each message, answered with JSON or events. */
#include <poll.h>
#include <string.h>

#include "actors/model/endpoint.h"
#include "actors/net/sse.h"
#include "actors/tools/mcp/headers.h"
#include "actors/tools/mcp/mcp_transport.h"
#include "common/base/clock.h"

#define PROBE_MS 5000
/* The time allowed for a message whose delivery does not matter to us: an answer to the server, a
 * cancellation, or the end of a session. */
#define BEST_EFFORT_MS 1000
/* Before asking for the rest of a stream that the server has dropped. */
#define RESUME_PAUSE_MS 500 /* unless its stream says otherwise */
#define RESUME_PAUSE_MS_MIN 20

struct remote {
    struct transport base;
    struct arena *arena;
    const char *url, *shown_url;
    struct http_header_list own_headers;
    struct http *http;
    struct http *side_http; /* for what is sent while a response is being read */
    char *session, *version;
};

/* The response to one message, which may take several requests to read. */
struct response {
    struct remote *remote;
    const struct outgoing *outgoing;
    struct http_request request; /* the latest; a wait for a person moves its deadline */
    struct sse *events;          /* NULL if the body is not a stream */
    GString *body;
    char *last_event_id;
    int64_t retry_ms;
    bool is_too_large;
    json_t *reply;
};

static bool is_success(int status)
{
    return status / 100 == 2;
}

static bool is_stateless(const struct remote *remote)
{
    return g_strcmp0(remote->version, MCP_STATELESS_VERSION) == 0;
}

static GArray *common_headers(const struct remote *remote)
{
    GArray *headers = g_array_new(FALSE, FALSE, sizeof(struct http_header));
    g_array_append_vals(headers, remote->own_headers.items, (guint)remote->own_headers.count);
    headers_add(headers, "Accept", "application/json, text/event-stream");
    if (remote->version)
        headers_add(headers, "MCP-Protocol-Version", remote->version);
    if (remote->session)
        headers_add(headers, "Mcp-Session-Id", remote->session);
    return headers;
}

static struct http_request request_of(const struct remote *remote, const char *method,
                                      const GArray *headers, const char *body, int64_t deadline_ms)
{
    return (struct http_request){
        .method = method,
        .url = remote->url,
        .headers = {(const struct http_header *)headers->data, headers->len},
        .body = {body, body ? strlen(body) : 0},
        .deadline_ms = deadline_ms,
        .idle_timeout_ms = SHAPE_INT_MAX, /* a tool may work in silence */
        .response_bytes_max = SIZE_MAX,   /* the limit is on each message */
    };
}

static enum http_reading on_unwanted_body(UNUSED void *context, UNUSED const char *bytes,
                                          UNUSED size_t size)
{
    return HTTP_ENOUGH;
}

/* It has no wait hook, as it must also go out after the wait hook has given up. */
static void send_best_effort(struct remote *remote, const char *method, const json_t *message)
{
    g_autoptr(GArray) headers = common_headers(remote);
    g_autofree char *body = message ? json_text(message) : NULL;
    struct http_request request =
        request_of(remote, method, headers, body, clock_monotonic_ms() + BEST_EFFORT_MS);
    request.on_body = on_unwanted_body;
    struct error ignored;
    http_send(remote->side_http, &request, &ignored);
}

static void on_answer(void *context, const json_t *request)
{
    struct response *response = context;
    struct exchange unused;
    int wait_ms = 0;
    /* Asked each time, or a flood of requests in one read would outlast the deadline. */
    struct transport *transport = &response->remote->base;
    if (!transport_may_wait(transport, response->outgoing->deadline_ms, &wait_ms, &unused))
        return;
    json_auto_t *answer = transport_answer(transport, request);
    response->request.deadline_ms = response->outgoing->deadline_ms + transport->asking_ms;
    send_best_effort(response->remote, "POST", answer);
}

static void take_message(struct response *response, const char *bytes, size_t size)
{
    if (response->reply)
        return;
    json_auto_t *received = loose_parse(bytes, size);
    response->reply = rpc_receive(received, response->outgoing->message, on_answer, response);
}

static void on_event(void *response, const struct sse_event *event)
{
    take_message(response, event->data, event->size);
}

static void finish_stream(struct response *response)
{
    sse_finish(response->events);
    const char *id = sse_last_id(response->events);
    if (id) {
        g_free(response->last_event_id);
        response->last_event_id = *id && http_is_header_value(id) ? g_strdup(id) : NULL;
    }
    if (sse_retry_ms(response->events) >= 0)
        response->retry_ms = MAX(sse_retry_ms(response->events), RESUME_PAUSE_MS_MIN);
}

static void on_head(void *context, const struct http *http, int status)
{
    static const char stream_type[] = "text/event-stream";
    struct response *response = context;
    struct remote *remote = response->remote;
    if (!is_success(status))
        return;
    if (!remote->session && member_is(response->outgoing->message, "method", "initialize"))
        remote->session = g_strdup(http_response_header(http, "Mcp-Session-Id"));
    remote->base.has_state = remote->session != NULL;
    const char *type = http_response_header(http, "Content-Type");
    if (type && g_ascii_strncasecmp(type, stream_type, strlen(stream_type)) == 0)
        response->events = sse_create(MCP_MESSAGE_BYTES_MAX, on_event, response);
}

static enum http_reading on_body(void *context, const char *bytes, size_t size)
{
    struct response *response = context;
    if (response->reply || response->is_too_large)
        return HTTP_ENOUGH;
    if (response->events) {
        response->is_too_large = !sse_feed(response->events, bytes, size);
    } else {
        g_string_append_len(response->body, bytes, (gssize)size);
        response->is_too_large = response->body->len > MCP_MESSAGE_BYTES_MAX;
    }
    return response->reply || response->is_too_large ? HTTP_ENOUGH : HTTP_CONTENT;
}

static struct http_result fetch(struct response *response, const char *method,
                                const GArray *headers, const char *body, struct error *err)
{
    struct remote *remote = response->remote;
    struct http_request *request = &response->request;
    *request = request_of(remote, method, headers, body,
                          response->outgoing->deadline_ms + remote->base.asking_ms);
    request->wait_hook = remote->base.tool_context->wait_hook;
    request->on_head = on_head;
    request->on_body = on_body;
    request->context = response;

    g_clear_pointer(&response->events, sse_destroy);
    g_string_truncate(response->body, 0);
    struct http_result result = http_send(remote->http, request, err);
    if (response->is_too_large)
        return result;
    if (response->events)
        finish_stream(response);
    else if (is_success(result.status))
        take_message(response, response->body->str, response->body->len);
    return result;
}

/* The specification says 404. The reference server, and those copied from it, say this instead. */
static bool has_lost_session(const struct remote *remote, int status, const json_t *body)
{
    return remote->session &&
           (status == 404 ||
            (status == 400 && member_is(member(body, "error"), "message",
                                        "Bad Request: No valid session ID provided")));
}

static const char *remedy_for_status(int status)
{
    if (status == 401 || status == 403)
        return "give it credentials with headers_env";
    if (status / 100 == 3)
        return "redirects are not followed, so put the final address in url";
    if (status == 404 || status == 405)
        return "check that url is its streamable HTTP endpoint, which often ends in /mcp";
    return "check url and the server's log";
}

static void apply_error_status(struct response *response, int status, struct exchange *exchange,
                               struct arena *arena)
{
    struct remote *remote = response->remote;
    json_auto_t *body = loose_parse(response->body->str, response->body->len);
    const char *complaint = member(body, "error") ? rpc_describe_error(body, arena) : "";
    /* A gateway also answers 5xx for a request that it has passed on. */
    exchange->delivered = status >= 500;
    exchange->end = exchange->delivered ? EXCHANGE_BROKEN : EXCHANGE_REFUSED;
    exchange->cause = arena_printf(arena, "at %s answered HTTP %d%s%s", remote->shown_url, status,
                                   *complaint ? " with " : "", complaint);
    exchange->remedy = remedy_for_status(status);
    if (has_lost_session(remote, status, body)) {
        g_clear_pointer(&remote->session, g_free);
        remote->base.connected = false;
    } else if (status == 400 && member(body, "error")) {
        /* A stateless server also gives this status to an error from a tool that has run. */
        json_t *reply = rpc_receive(body, response->outgoing->message, on_answer, response);
        if (reply)
            *exchange = (struct exchange){EXCHANGE_DONE, .delivered = true, .reply = reply};
    }
}

static struct exchange exchange_of_response(struct response *response, struct http_result result,
                                            const struct error *err, struct arena *arena)
{
    struct exchange exchange = {.delivered = result.sent, .reply = response->reply};
    bool wants_reply = member(response->outgoing->message, "id") != NULL;
    if (wants_reply ? exchange.reply != NULL : is_success(result.status))
        return exchange;

    if (result.status && !is_success(result.status)) {
        apply_error_status(response, result.status, &exchange, arena);
    } else if (response->is_too_large) {
        exchange_overflow(&exchange, arena);
    } else if (result.outcome == HTTP_EXPIRED) {
        exchange_give_up(&exchange, EXCHANGE_TIMED_OUT);
    } else if (result.outcome == HTTP_ABANDONED) {
        exchange_give_up(&exchange, EXCHANGE_ABANDONED);
    } else {
        exchange.end = EXCHANGE_BROKEN;
        exchange.cause = arena_printf(
            arena, "at %s %s: %s", response->remote->shown_url,
            result.sent ? "gave no answer" : "could not be reached",
            result.outcome == HTTP_COMPLETE ? "its response ended without one" : err->text);
        exchange.remedy = result.outcome == HTTP_UNTRUSTED
                              ? "set SSL_CERT_FILE to the certificate of its authority"
                              : "check that url is right and that the server is running";
    }
    return exchange;
}

static bool can_resume(const struct response *response, const struct exchange *exchange)
{
    return exchange->end == EXCHANGE_BROKEN && response->events && response->last_event_id &&
           !response->is_too_large && !is_stateless(response->remote);
}

static bool pause_to_resume(const struct response *response, struct exchange *exchange)
{
    const struct transport *transport = &response->remote->base;
    int64_t until_ms = clock_monotonic_ms() + response->retry_ms;
    for (int wait_ms; (wait_ms = clock_until_ms(until_ms, RESUME_PAUSE_MS)) > 0;) {
        if (!transport_may_wait(transport, response->outgoing->deadline_ms, &wait_ms, exchange))
            return false;
        poll(&(struct pollfd){wait_hook_fd(transport->tool_context->wait_hook), POLLIN}, 1,
             wait_ms);
    }
    return true;
}

/* Asks for the rest of the stream. That does not repeat the request. */
static void resume(struct response *response, struct exchange *exchange, struct arena *arena)
{
    g_autoptr(GArray) headers = common_headers(response->remote);
    g_autofree char *last_event_id = g_strdup(response->last_event_id);
    headers_add(headers, "Last-Event-ID", last_event_id);
    struct error err;
    struct http_result result = fetch(response, "GET", headers, NULL, &err);
    struct exchange resumed = exchange_of_response(response, result, &err, arena);
    if (resumed.end != EXCHANGE_REFUSED && resumed.end != EXCHANGE_BROKEN)
        *exchange = resumed;
    exchange->delivered = true;
}

static struct exchange remote_send(struct transport *transport, const struct outgoing *outgoing,
                                   struct arena *arena)
{
    struct remote *remote = (struct remote *)transport;
    transport->connected = true;
    g_free(remote->version);
    remote->version = g_strdup(outgoing->version);
    g_autoptr(GArray) headers = common_headers(remote);
    if (is_stateless(remote))
        headers_mirror(headers, outgoing->message, outgoing->input_schema, arena);
    g_autofree char *body = json_text(outgoing->message);

    struct response response = {remote, outgoing, .body = g_string_new(NULL),
                                .retry_ms = RESUME_PAUSE_MS};
    struct error err;
    struct http_result result = fetch(&response, "POST", headers, body, &err);
    struct exchange exchange = exchange_of_response(&response, result, &err, arena);
    while (can_resume(&response, &exchange) && pause_to_resume(&response, &exchange))
        resume(&response, &exchange, arena);
    sse_destroy(response.events);
    g_string_free(response.body, TRUE);
    g_free(response.last_event_id);

    /* A stateless server takes the closed stream as the cancellation. */
    bool gave_up = exchange.end == EXCHANGE_TIMED_OUT || exchange.end == EXCHANGE_ABANDONED;
    if (gave_up && exchange.delivered && outgoing->cancellation && !is_stateless(remote))
        send_best_effort(remote, "POST", outgoing->cancellation);
    return exchange;
}

static const char *remote_printed(UNUSED const struct transport *transport,
                                  UNUSED struct arena *arena)
{
    return NULL;
}

static void remote_disconnect(struct transport *transport)
{
    struct remote *remote = (struct remote *)transport;
    if (remote->session)
        send_best_effort(remote, "DELETE", NULL);
    g_clear_pointer(&remote->session, g_free);
    transport->connected = false;
}

static void remote_destroy(struct transport *transport)
{
    struct remote *remote = (struct remote *)transport;
    remote_disconnect(transport);
    http_destroy(remote->http);
    http_destroy(remote->side_http);
    g_free(remote->version);
    arena_destroy(remote->arena);
}

struct transport *transport_http_create(const struct tool_context *tool_context,
                                        const struct tool *tool, struct error *err)
{
    struct arena *arena = arena_create();
    struct remote *remote = arena_new(arena, struct remote, 1);
    *remote = (struct remote){
        .base = {remote_send, remote_printed, remote_disconnect, remote_destroy, tool_context,
                 PROBE_MS},
        .arena = arena,
        .url = tool->url,
        .shown_url = arena_adopt(arena, http_url_for_display(tool->url)),
        .http = http_create(),
        .side_http = http_create(),
    };
    /* The content type and headers_env, by the same rules as a provider's. */
    struct provider keyless = {.headers_env = tool->headers_env};
    if (endpoint_headers(&keyless, &remote->own_headers, arena, err) == 0)
        return &remote->base;
    remote_destroy(&remote->base);
    return NULL;
}
