#include "actors/web/server/routes.h"

#include <string.h>

#include "actors/web/adapters/adapters.h"
#include "actors/web/api/api.h"
#include "actors/web/server/assets.h"
#include "common/base/clock.h"

#define SCHEME "Bearer "
#define RUN_PATHS "/api/runs/"

/* Who may use a route, besides its role and those that are more trusted. */
enum also {
    NOBODY,
    CALLERS, /* under RUN_PATHS, only for their own runs */
    SIGNERS, /* it takes no token, and its handler checks the body's signature */
};

/* A path has at most one parameter. {id} is 16 hexadecimal digits, and {name} any one segment. */
static const struct route {
    const char *method, *path;
    enum peer_role role; /* the least trusted role that is allowed; lower values are more trusted */
    exchange_handler *handler;
    enum also also;
    error_wording *word_error;
} routes[] = {
    {"GET", "/api/me", PEER_OBSERVER, api_me, CALLERS},
    {"GET", "/api/openapi.json", PEER_OBSERVER, assets_serve_openapi, CALLERS},
    {"GET", "/api/status", PEER_OBSERVER, api_status},
    {"GET", "/api/schedules", PEER_OBSERVER, api_list_schedules},
    {"GET", "/api/events", PEER_OBSERVER, api_events, CALLERS},
    {"GET", "/api/runs", PEER_OBSERVER, api_list_runs, CALLERS},
    {"POST", "/api/runs", PEER_OPERATOR, api_submit},
    {"GET", "/api/runs/{id}", PEER_OBSERVER, api_show_run, CALLERS},
    {"GET", "/api/runs/{id}/diff", PEER_OBSERVER, api_diff, CALLERS},
    {"POST", "/api/runs/{id}/interrupt", PEER_OPERATOR, api_interrupt, CALLERS},
    {"POST", "/api/runs/{id}/resume", PEER_OPERATOR, api_resume},
    {"POST", "/api/runs/{id}/cancel", PEER_OPERATOR, api_cancel, CALLERS},
    {"POST", "/api/runs/{id}/fork", PEER_OPERATOR, api_fork},
    {"POST", "/api/runs/{id}/prompts", PEER_OPERATOR, api_prompt, CALLERS},
    {"POST", "/api/runs/{id}/clear", PEER_OPERATOR, api_clear, CALLERS},
    {"POST", "/api/runs/{id}/close", PEER_OPERATOR, api_close, CALLERS},
    {"GET", "/api/pipelines", PEER_OBSERVER, api_list_pipelines, CALLERS},
    {"GET", "/api/pipelines/{name}", PEER_OBSERVER, api_show_pipeline, CALLERS},
    {"POST", "/api/pipelines/{name}/runs", PEER_OPERATOR, api_start_run, CALLERS},
    {"POST", "/api/pipelines/{name}/conversations", PEER_OPERATOR, api_start_conversation, CALLERS},
    {"GET", "/api/approvals", PEER_OBSERVER, api_list_approvals},
    {"GET", "/api/approvals/{id}", PEER_OBSERVER, api_show_approval},
    {"POST", "/api/approvals/{id}", PEER_APPROVER, api_answer},
    {"GET", "/api/runs/{id}/story", PEER_OBSERVER, api_story},
    {"GET", "/api/runs/{id}/request", PEER_OBSERVER, api_request},
    {"GET", "/api/scores", PEER_OBSERVER, api_scores},
    {"GET", "/api/budgets", PEER_OBSERVER, api_list_budgets},
    {"PUT", "/api/budgets/{name}", PEER_OPERATOR, api_set_budget},
    {"GET", "/api/spend", PEER_OBSERVER, api_spend},
    {"GET", "/metrics", PEER_OBSERVER, api_metrics},
    {"GET", "/v1/models", PEER_OBSERVER, openai_list_models, CALLERS, openai_word_error},
    {"GET", "/v1/models/{name}", PEER_OBSERVER, openai_show_model, CALLERS, openai_word_error},
    {"POST", "/v1/chat/completions", PEER_OPERATOR, openai_complete, CALLERS, openai_word_error},
    {"POST", "/mcp", PEER_OPERATOR, mcp_receive, CALLERS, mcp_word_error},
    {"POST", "/hooks/{name}", PEER_OWNER, webhook_receive, SIGNERS},
};

/* The dashboard's addresses. They all get the same page, which holds no data. */
static const char *const pages[] = {
    "/",        "/runs",    "/runs/{name}", "/approvals",       "/approvals/{name}",
    "/budgets", "/workers", "/pipelines",   "/pipelines/{name}"};

static bool matches(struct exchange *exchange, const char *pattern, const char *path)
{
    const char *open = strchr(pattern, '{');
    if (!open)
        return g_str_equal(pattern, path);
    if (strncmp(pattern, path, (size_t)(open - pattern)) != 0)
        return false;
    const char *start = path + (open - pattern);
    size_t size = strcspn(start, "/");
    exchange->operand = arena_bytes(exchange->arena, start, size);
    return size && g_str_equal(strchr(open, '}') + 1, start + size) &&
           (g_str_has_prefix(open, "{id}") ? id_is_valid(exchange->operand)
                                           : g_utf8_validate(exchange->operand, -1, NULL));
}

static bool is_same_origin(struct exchange *exchange)
{
    const struct web_address *web_address = &exchange->gateway->web_address;
    const char *host = exchange_header(exchange, MHD_HTTP_HEADER_HOST);
    const char *origin = exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN);
    if (!host || !web_address_has_host(web_address, host))
        exchange_fail(exchange, MHD_HTTP_FORBIDDEN,
                      "the gateway does not go by that host name; start it with --public-url");
    else if (origin && !web_address_has_origin(web_address, host, origin))
        exchange_fail(exchange, MHD_HTTP_FORBIDDEN, "requests from other origins are refused");
    return !exchange->status;
}

static void check_token(struct exchange *exchange, const char *token)
{
    struct gateway *gateway = exchange->gateway;
    const struct sockaddr *from =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
            ->client_addr;
    int64_t now_ms = clock_monotonic_ms();
    bool may_guess = guesses_are_allowed(&gateway->guesses, from, now_ms);
    if ((may_guess || strlen(token) >= UNGUESSABLE_TOKEN_BYTES) &&
        tokens_identify(gateway->client->home, &gateway->owner, token, &exchange->bearer))
        return;
    struct token_digest digest = token_digest(token);
    bool is_new = !guesses_include(&gateway->guesses, &digest);
    if (is_new && !may_guess) {
        exchange_add_header(exchange, MHD_HTTP_HEADER_RETRY_AFTER, G_STRINGIFY(GUESS_INTERVAL_S));
        exchange_fail(exchange, MHD_HTTP_TOO_MANY_REQUESTS,
                      "too many wrong tokens have come from this address; try again in %d s",
                      GUESS_INTERVAL_S);
        return;
    }
    if (is_new)
        guesses_add(&gateway->guesses, from, &digest, now_ms);
    exchange_fail(exchange, MHD_HTTP_UNAUTHORIZED, "that token is unknown, or was revoked");
}

static bool has_token(struct exchange *exchange)
{
    const char *given = exchange_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!given || g_ascii_strncasecmp(given, SCHEME, strlen(SCHEME)) != 0)
        exchange_fail(exchange, MHD_HTTP_UNAUTHORIZED,
                      "send a token, as `Authorization: " SCHEME "TOKEN`");
    else
        check_token(exchange, given + strlen(SCHEME));
    return !exchange->status;
}

static bool is_dashboard(struct exchange *exchange, const char *path)
{
    size_t length = strlen(path);
    g_autofree char *page = g_strndup(path, length - (length > 1 && path[length - 1] == '/'));
    for (size_t i = 0; i < G_N_ELEMENTS(pages); i++)
        if (matches(exchange, pages[i], page))
            path = "/dashboard/index.html";
    exchange->operand = arena_text(exchange->arena, path + (*path == '/'));
    return g_str_has_prefix(path, "/dashboard/") && assets_have(exchange->operand);
}

static const struct route *find_route(struct exchange *exchange, const char *method,
                                      const char *path)
{
    g_autoptr(GString) allowed = g_string_new(NULL);
    for (const struct route *route = routes; route < routes + G_N_ELEMENTS(routes); route++) {
        if (!matches(exchange, route->path, path))
            continue;
        if (g_str_equal(route->method, method))
            return route;
        g_string_append_printf(allowed, "%s%s", allowed->len ? ", " : "", route->method);
    }
    if (!allowed->len) {
        exchange_fail(
            exchange, MHD_HTTP_NOT_FOUND,
            "there is no such path; /api/openapi.json lists them, and an id has 16 digits");
        return NULL;
    }
    exchange_add_header(exchange, MHD_HTTP_HEADER_ALLOW, arena_text(exchange->arena, allowed->str));
    exchange_fail(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "this path takes %s", allowed->str);
    return NULL;
}

/* Routes with the same path agree on whether they take a token, and on the form of their errors. */
static const struct route *first_with_path(struct exchange *exchange, const char *path)
{
    for (const struct route *route = routes; route < routes + G_N_ELEMENTS(routes); route++)
        if (matches(exchange, route->path, path))
            return route;
    return NULL;
}

static bool has_role(struct exchange *exchange, const struct route *route)
{
    enum peer_role role = exchange->bearer.role;
    if (exchange->gateway->role > route->role) {
        exchange_fail(exchange, MHD_HTTP_FORBIDDEN,
                      "this takes an %s, and the gateway's own key is an %s's",
                      peer_role_names[route->role], peer_role_names[exchange->gateway->role]);
        return false;
    }
    if (role <= route->role || (role == PEER_CALLER && route->also == CALLERS))
        return true;
    exchange_fail(exchange, MHD_HTTP_FORBIDDEN, "this takes an %s's token%s, and %s is %s %s",
                  peer_role_names[route->role], route->also == CALLERS ? " or a caller's" : "",
                  exchange->bearer.name, role == PEER_CALLER ? "a" : "an", peer_role_names[role]);
    return false;
}

exchange_handler *routes_admit(struct exchange *exchange, const char *method, const char *path)
{
    bool only_reads = g_str_equal(method, "GET");
    const struct route *first = first_with_path(exchange, path);
    bool is_signed = first && first->also == SIGNERS;
    exchange->path = arena_text(exchange->arena, path);
    exchange->word_error = first ? first->word_error : NULL;
    if (!is_same_origin(exchange))
        return NULL;
    if (only_reads && is_dashboard(exchange, path))
        return assets_serve;
    if (!is_signed && !has_token(exchange))
        return NULL;
    const struct route *route = find_route(exchange, method, path);
    if (!route || (!is_signed && !has_role(exchange, route)))
        return NULL;
    /* A signature is checked only after the whole body has come, from anyone at all. */
    if (!only_reads)
        exchange->body_bytes_max = is_signed ? TEXT_BYTES_MAX : BODY_BYTES_MAX;
    exchange->takes_any_body = is_signed;
    return route->handler;
}

void routes_dispatch(struct exchange *exchange, exchange_handler *handler)
{
    if (g_str_has_prefix(exchange->path, RUN_PATHS))
        api_if_own_run(exchange, exchange->operand, handler);
    else
        handler(exchange);
}
