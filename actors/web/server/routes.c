#include "actors/web/server/routes.h"

#include <string.h>

#include "actors/web/api/api.h"
#include "actors/web/server/assets.h"

#define SCHEME "Bearer "

/* A path has at most one parameter. {id} is 16 hexadecimal digits, and {name} any one segment. */
static const struct route {
    const char *method, *path;
    enum peer_role role; /* the least trusted role that is allowed; lower values are more trusted */
    exchange_handler *handler;
} routes[] = {
    {"GET", "/api/me", PEER_OBSERVER, api_me},
    {"GET", "/api/openapi.json", PEER_OBSERVER, assets_serve_openapi},
    {"GET", "/api/status", PEER_OBSERVER, api_status},
    {"GET", "/api/events", PEER_OBSERVER, api_events},
    {"GET", "/api/runs", PEER_OBSERVER, api_list_runs},
    {"POST", "/api/runs", PEER_OPERATOR, api_submit},
    {"GET", "/api/runs/{id}", PEER_OBSERVER, api_show_run},
    {"POST", "/api/runs/{id}/interrupt", PEER_OPERATOR, api_interrupt},
    {"POST", "/api/runs/{id}/resume", PEER_OPERATOR, api_resume},
    {"POST", "/api/runs/{id}/cancel", PEER_OPERATOR, api_cancel},
    {"GET", "/api/approvals", PEER_OBSERVER, api_list_approvals},
    {"GET", "/api/approvals/{id}", PEER_OBSERVER, api_show_approval},
    {"POST", "/api/approvals/{id}", PEER_APPROVER, api_answer},
    {"GET", "/api/budgets", PEER_OBSERVER, api_list_budgets},
    {"PUT", "/api/budgets/{name}", PEER_OPERATOR, api_set_budget},
    {"GET", "/api/spend", PEER_OBSERVER, api_spend},
    {"GET", "/metrics", PEER_OBSERVER, api_metrics},
};

/* The dashboard's addresses. They all get the same page, which holds no data. */
static const char *const pages[] = {"/",        "/runs/{id}", "/approvals", "/approvals/{id}",
                                    "/budgets", "/workers"};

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

static bool has_token(struct exchange *exchange)
{
    const struct gateway *gateway = exchange->gateway;
    const char *given = exchange_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!given || g_ascii_strncasecmp(given, SCHEME, strlen(SCHEME)) != 0)
        exchange_fail(exchange, MHD_HTTP_UNAUTHORIZED,
                      "send a token, as `Authorization: " SCHEME "TOKEN`");
    else if (!tokens_identify(gateway->client->home, &gateway->owner, given + strlen(SCHEME),
                              &exchange->bearer))
        exchange_fail(exchange, MHD_HTTP_UNAUTHORIZED, "that token is unknown, or was revoked");
    return !exchange->status;
}

static bool is_dashboard(struct exchange *exchange, const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(pages); i++)
        if (matches(exchange, pages[i], path))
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
    exchange_fail(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "this path takes %s", allowed->str);
    MHD_add_response_header(exchange->response, MHD_HTTP_HEADER_ALLOW, allowed->str);
    return NULL;
}

exchange_handler *routes_admit(struct exchange *exchange, const char *method, const char *path)
{
    bool only_reads = g_str_equal(method, "GET");
    if (!is_same_origin(exchange))
        return NULL;
    if (only_reads && is_dashboard(exchange, path))
        return assets_serve;
    const struct route *route = has_token(exchange) ? find_route(exchange, method, path) : NULL;
    if (!route)
        return NULL;
    if (exchange->bearer.role > route->role) {
        exchange_fail(exchange, MHD_HTTP_FORBIDDEN, "this takes an %s's token, and %s is an %s",
                      peer_role_names[route->role], exchange->bearer.name,
                      peer_role_names[exchange->bearer.role]);
        return NULL;
    }
    exchange->takes_body = !only_reads;
    return route->handler;
}
