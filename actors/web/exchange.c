#include "actors/web/exchange.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>

#include "actors/web/caller_view.h"
#include "actors/web/event_stream.h"
#include "common/base/clock.h"
#include "common/base/limits.h"
#include "common/base/money.h"
#include "common/base/text.h"
#include "common/protocol/shape_json.h"

#define BROKER_TIMEOUT_MS 15000
#define BROKER_SHORT_TIMEOUT_MS 2000
#define REQUESTS_IN_FLIGHT_MAX 1024
#define NO_DEADLINE INT64_MAX

static const char *const security_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"Cache-Control", "no-store"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"X-Content-Type-Options", "nosniff"},
};

struct exchange *exchange_create(struct gateway *gateway, struct MHD_Connection *connection)
{
    struct exchange exchange = {gateway, connection, arena_create(), .body = g_string_new(NULL),
                                .headers = g_ptr_array_new()};
    return g_memdup2(&exchange, sizeof exchange);
}

static void stop_asking(struct exchange *exchange)
{
    if (exchange->deadline_ms)
        client_cancel(exchange->gateway->client, exchange);
    exchange->deadline_ms = 0;
}

/* Callers are counted apart. Otherwise their requests that wait for approval could leave no room
 * for the dashboard in which someone would give it. */
static unsigned *held_count(const struct exchange *exchange)
{
    struct gateway *gateway = exchange->gateway;
    return exchange->bearer.role == PEER_CALLER ? &gateway->held_by_callers
                                                : &gateway->held_by_others;
}

void exchange_destroy(struct exchange *exchange)
{
    if (exchange->end)
        exchange->end(exchange);
    stop_asking(exchange);
    if (exchange->reader.feed)
        feed_remove_reader(&exchange->reader);
    *held_count(exchange) -= exchange->is_held;
    event_stream_destroy(exchange->stream);
    g_ptr_array_unref(exchange->headers);
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    json_decref(exchange->input);
    g_string_free(exchange->body, TRUE);
    arena_destroy(exchange->arena);
    g_free(exchange);
}

void exchange_add_body(struct exchange *exchange, const char *bytes, size_t size)
{
    exchange->body_bytes += size;
    if (exchange->body_bytes <= exchange->body_bytes_max)
        g_string_append_len(exchange->body, bytes, (gssize)size);
}

bool exchange_check_size(struct exchange *exchange, uint64_t body_bytes)
{
    if (body_bytes <= exchange->body_bytes_max)
        return true;
    exchange_fail(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "this body may have at most %zu MiB",
                  exchange->body_bytes_max / MIB);
    return false;
}

bool exchange_parse_body(struct exchange *exchange)
{
    json_error_t problem = {0};
    const GString *body = exchange->body;
    exchange->input = body->len
                          ? json_read_bytes(body->str, body->len, JSON_REJECT_DUPLICATES, &problem)
                          : json_object();
    if (json_is_object(exchange->input))
        return true;
    exchange_fail(exchange, MHD_HTTP_BAD_REQUEST, "the body must be a JSON object%s%s",
                  exchange->input ? "" : ": ", exchange->input ? "" : problem.text);
    return false;
}

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    if (!exchange->connection)
        return NULL;
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *exchange_parameter(const struct exchange *exchange, const char *name)
{
    const char *value =
        MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
    return value ? arena_adopt(exchange->arena, text_from_bytes(value, strlen(value))) : NULL;
}

bool exchange_number(struct exchange *exchange, const char *name, const char *text, int64_t least,
                     int64_t most, int64_t *number)
{
    if (!text || g_ascii_string_to_signed(text, 10, least, most, number, NULL))
        return true;
    exchange_fail(exchange, MHD_HTTP_BAD_REQUEST,
                  "%s takes a whole number from %" PRId64 " to %" PRId64, name, least, most);
    return false;
}

bool exchange_choice(struct exchange *exchange, const char *name, const char *text,
                     const char *const *choices, unsigned *index)
{
    if (!text)
        return true;
    for (*index = 0; choices[*index]; ++*index)
        if (g_str_equal(choices[*index], text))
            return true;
    g_autofree char *all = g_strjoinv(", ", (char **)choices);
    exchange_fail(exchange, MHD_HTTP_BAD_REQUEST, "%s is one of: %s", name, all);
    return false;
}

bool exchange_switch(struct exchange *exchange, const char *name, bool *is_on)
{
    unsigned index = *is_on;
    bool is_valid = exchange_choice(exchange, name, exchange_parameter(exchange, name),
                                    (const char *[]){"false", "true", NULL}, &index);
    *is_on = index == 1;
    return is_valid;
}

/* The fields of a format for json_unpack, as an array of their names. Each takes a name and one
 * pointer from the arguments. */
static GPtrArray *field_names(const char *format, va_list slots)
{
    GPtrArray *names = g_ptr_array_new();
    for (bool is_name = true; *format; format++) {
        if (!g_ascii_isalpha(*format))
            continue;
        void *argument = va_arg(slots, void *);
        if (is_name)
            g_ptr_array_add(names, argument);
        is_name = !is_name;
    }
    return names;
}

/* jansson names neither the field that it does not know nor the one that has the wrong type. */
static const char *describe_misfit(json_t *body, const char *format, GPtrArray *names,
                                   struct arena *arena)
{
    if (!json_is_object(body))
        return "the body must be a JSON object";
    g_ptr_array_add(names, NULL);
    const char *const *known = (const char *const *)names->pdata;
    const char *name;
    json_t *value;
    json_object_foreach (body, name, value)
        if (!g_strv_contains(known, name))
            return arena_printf(arena, "unknown field \"%.*s\"; the body may have: %s",
                                (int)text_fit(name, NAME_BYTES_MAX), name,
                                (char *)arena_adopt(arena, g_strjoinv(", ", (char **)known)));
    for (; (format = strchr(format, 's')); format++, known++) {
        bool is_optional = *++format == '?';
        format += is_optional;
        value = json_object_get(body, *known);
        if (!value && !is_optional)
            return arena_printf(arena, "the body has no \"%s\"; add it", *known);
        if (value && *format == 's' && !json_is_string(value))
            return arena_printf(arena, "\"%s\" must be a string", *known);
        if (value && *format == 'b' && !json_is_boolean(value))
            return arena_printf(arena, "\"%s\" must be true or false", *known);
    }
    return "the body is not as /api/openapi.json describes it";
}

bool exchange_unpack(struct exchange *exchange, const char *format, ...)
{
    va_list slots;
    va_start(slots, format);
    int status = json_vunpack_ex(exchange->input, NULL, 0, format, slots);
    va_end(slots);
    if (status == 0)
        return true;
    va_start(slots, format);
    g_autoptr(GPtrArray) names = field_names(format, slots);
    va_end(slots);
    exchange_fail(exchange, MHD_HTTP_BAD_REQUEST, "%s",
                  describe_misfit(exchange->input, format, names, exchange->arena));
    return false;
}

bool exchange_usd(struct exchange *exchange, const char *name, const json_t *usd,
                  struct maybe_int *nanousd)
{
    if (!usd || (nanousd->known = json_is_number(usd) &&
                                  money_from_usd(json_number_value(usd), &nanousd->value)))
        return true;
    exchange_fail(exchange, MHD_HTTP_BAD_REQUEST, "%s takes dollars from 0 to 1000000", name);
    return false;
}

bool exchange_hold(struct exchange *exchange)
{
    if (*held_count(exchange) == HELD_MAX) {
        exchange_fail(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "%d streams and waiting requests are open already", HELD_MAX);
        return false;
    }
    ++*held_count(exchange);
    return exchange->is_held = true;
}

void exchange_drop(struct exchange *exchange)
{
    stop_asking(exchange);
    exchange->is_dropped = true;
    if (exchange->stream)
        event_stream_cut(exchange->stream);
    else if (exchange->connection && !exchange->status)
        exchange_text(exchange, MHD_HTTP_REQUEST_TIMEOUT, "text/plain", g_strdup(""));
}

const char *exchange_worker(struct exchange *exchange, bool on_fleet)
{
    struct error err;
    const char *worker = gateway_worker(exchange->gateway, on_fleet, &err);
    if (!worker)
        exchange_fail(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "%s",
                      caller_view_refusal(exchange, err.text, NULL));
    return worker;
}

/* Takes the body, which has at least `error`. */
static void respond_with_failure(struct exchange *exchange, unsigned status, json_t *body)
{
    g_autoptr(json_t) own = body;
    const char *message = json_string_value(json_object_get(own, "error"));
    json_t *worded =
        exchange->word_error ? exchange->word_error(exchange, &status, message) : json_incref(own);
    exchange_json(exchange, status, worded);
}

static void respond_without_broker(struct exchange *exchange, const char *why)
{
    if (exchange->without_broker)
        exchange->without_broker(exchange);
    else
        exchange_fail(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", why);
}

static unsigned status_of_refusal(const struct exchange *exchange,
                                  const struct msg_refused *refused)
{
    /* What the gateway's own environment lacks is no fault of the request's. */
    if (refused->cause && refused->cause->kind == CAUSE_MISSING_VARIABLE)
        return exchange->status_if_refused;
    if (refused->code == REFUSAL_INVALID)
        return MHD_HTTP_UNPROCESSABLE_CONTENT;
    return refused->code == REFUSAL_CONFLICT ? MHD_HTTP_CONFLICT : exchange->status_if_refused;
}

static void report_refusal(struct exchange *exchange, const struct msg_refused *refused)
{
    const struct cause *cause = refused->cause;
    const char *error = refused->error;
    if (cause && cause->kind == CAUSE_MISSING_VARIABLE)
        error = arena_printf(exchange->arena, "where the gateway runs, %s", error);
    /* With no cause it is about the request, and its sender needs to read it. */
    struct msg_refused shown = {cause ? caller_view_refusal(exchange, error, cause) : error,
                                refused->code};
    shown.cause = shown.error == error ? cause : &(struct cause){cause->kind};
    respond_with_failure(exchange, status_of_refusal(exchange, refused),
                         shape_to_json(msg_refused_shape(), &shown));
}

static void on_answer(void *context, const struct msg *answer)
{
    struct exchange *exchange = context;
    exchange->deadline_ms = 0;
    if (answer->type == MSG_REFUSED)
        report_refusal(exchange, &answer->refused);
    else
        exchange->callback(exchange, answer);
}

void exchange_ask_pages(struct exchange *exchange, struct msg request, size_t join_bytes,
                        unsigned status_if_refused, exchange_callback *callback)
{
    if (client_requests_in_flight(exchange->gateway->client) >= REQUESTS_IN_FLIGHT_MAX) {
        respond_without_broker(exchange, "too many requests wait for the broker; try again");
        return;
    }
    exchange->callback = callback;
    exchange->status_if_refused = status_if_refused;
    exchange->deadline_ms =
        clock_monotonic_ms() +
        (exchange->without_broker ? BROKER_SHORT_TIMEOUT_MS : BROKER_TIMEOUT_MS);
    if (request.type == MSG_SHOW && request.show.wait)
        exchange->deadline_ms = NO_DEADLINE;
    client_send(exchange->gateway->client, request, join_bytes, on_answer, exchange);
}

void exchange_ask(struct exchange *exchange, struct msg request, unsigned status_if_refused,
                  exchange_callback *callback)
{
    exchange_ask_pages(exchange, request, ONE_PAGE, status_if_refused, callback);
}

void exchange_add_header(struct exchange *exchange, const char *name, const char *value)
{
    g_ptr_array_add(exchange->headers, (char *)name);
    g_ptr_array_add(exchange->headers, (char *)value);
}

void exchange_respond(struct exchange *exchange, unsigned status, const char *type,
                      struct MHD_Response *response)
{
    g_assert(response && !exchange->status);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    for (size_t i = 0; i < G_N_ELEMENTS(security_headers); i++)
        MHD_add_response_header(response, security_headers[i][0], security_headers[i][1]);
    for (guint i = 0; i < exchange->headers->len; i += 2)
        MHD_add_response_header(response, exchange->headers->pdata[i],
                                exchange->headers->pdata[i + 1]);
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    exchange->status = status;
    exchange->response = response;
    exchange_wake(exchange);
}

void exchange_text(struct exchange *exchange, unsigned status, const char *type, char *text)
{
    exchange_respond(
        exchange, status, type,
        MHD_create_response_from_buffer_with_free_callback(strlen(text), text, g_free));
}

void exchange_empty(struct exchange *exchange, unsigned status)
{
    exchange->is_answered = true;
    if (exchange->connection)
        exchange_text(exchange, status, "text/plain", g_strdup(""));
}

void exchange_json(struct exchange *exchange, unsigned status, json_t *value)
{
    exchange->is_answered = true;
    if (!exchange->connection && !exchange->stream)
        event_stream_open(exchange);
    if (exchange->stream) {
        event_stream_send(exchange->stream, value);
        event_stream_finish(exchange->stream);
    } else {
        exchange_text(exchange, status, "application/json", json_to_line(value));
    }
    json_decref(value);
}

void exchange_fail(struct exchange *exchange, unsigned status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *bytes = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *text = text_from_bytes(bytes, strlen(bytes));
    respond_with_failure(exchange, status, json_pack("{ss}", "error", text));
}

void exchange_suspend(struct exchange *exchange)
{
    exchange->is_suspended = true;
    MHD_suspend_connection(exchange->connection);
}

void exchange_wake(struct exchange *exchange)
{
    if (exchange->is_suspended)
        MHD_resume_connection(exchange->connection);
    exchange->is_suspended = false;
}

/* The HTTP library does not watch a connection that is suspended. */
static bool client_has_left(const struct exchange *exchange)
{
    if (!exchange->connection)
        return false;
    struct pollfd watch = {
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
            ->connect_fd,
        POLLRDHUP};
    return poll(&watch, 1, 0) > 0;
}

bool exchange_token_is_revoked(const struct exchange *exchange)
{
    return *exchange->bearer.name &&
           !tokens_still_valid(exchange->gateway->client->home, &exchange->bearer);
}

void exchange_tick(struct exchange *exchange, bool closing)
{
    bool is_waiting = exchange->deadline_ms == NO_DEADLINE;
    if (exchange->tick)
        exchange->tick(exchange);
    if (exchange->stream)
        event_stream_ping(exchange->stream);
    if (is_waiting && (closing || exchange_token_is_revoked(exchange))) {
        stop_asking(exchange);
        exchange_fail(exchange, closing ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_UNAUTHORIZED,
                      "%s",
                      closing ? "the gateway is stopping, and the run goes on without it"
                              : "that token was revoked");
    } else if (exchange->deadline_ms &&
               (closing || clock_monotonic_ms() >= exchange->deadline_ms)) {
        stop_asking(exchange);
        respond_without_broker(
            exchange, "the broker has not answered; a change that was asked for may still be made");
    } else if (is_waiting ? client_has_left(exchange)
                          : exchange->stream && (closing || exchange_token_is_revoked(exchange))) {
        exchange_drop(exchange);
    }
}
