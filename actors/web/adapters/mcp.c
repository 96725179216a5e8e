/* mcp.c - an MCP server whose tools are the published pipelines. It keeps no state for a client, so
 * the revisions with `initialize` and the one without it differ only in their first request. */
#include "actors/web/adapters/adapters.h"

#include "actors/web/adapters/mcp_call.h"
#include "actors/web/adapters/mcp_message.h"

#define STATELESS_REVISION "2026-07-28"
/* How long a client may keep a list. It changes only when the server is started again. */
#define LIST_TTL_MS 60000

enum {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    MCP_UNSUPPORTED_REVISION = -32022,
};

static const char *const session_revisions[] = {"2025-11-25", "2025-06-18", "2025-03-26",
                                                "2024-11-05", NULL};

/* Takes the data, which may be NULL. */
static json_t *rpc_error(const struct exchange *exchange, int code, const char *message,
                         json_t *data)
{
    return json_pack("{ss sO? s{si ss so*}}", "jsonrpc", "2.0", "id", mcp_message_id(exchange),
                     "error", "code", code, "message", message, "data", data);
}

json_t *mcp_word_error(struct exchange *exchange, unsigned *status, const char *message)
{
    /* Only a tool call has a state. */
    if (exchange->state) {
        *status = MHD_HTTP_OK;
        return mcp_message_result(exchange, mcp_call_failure(message));
    }
    int code = *status >= MHD_HTTP_INTERNAL_SERVER_ERROR ? RPC_INTERNAL_ERROR : RPC_INVALID_REQUEST;
    bool is_unparsed = *status == MHD_HTTP_BAD_REQUEST && !exchange->input;
    return rpc_error(exchange, is_unparsed ? RPC_PARSE_ERROR : code, message, NULL);
}

static void respond(struct exchange *exchange, json_t *result)
{
    exchange_json(exchange, MHD_HTTP_OK, mcp_message_result(exchange, result));
}

static void respond_cacheable(struct exchange *exchange, json_t *result)
{
    if (mcp_message_revision(exchange))
        json_object_update_new(result,
                               json_pack("{si ss}", "ttlMs", LIST_TTL_MS, "cacheScope", "private"));
    respond(exchange, result);
}

static void on_initialize(struct exchange *exchange, json_t *params)
{
    const char *asked = json_string_value(json_object_get(params, "protocolVersion"));
    bool is_known = asked && g_strv_contains(session_revisions, asked);
    exchange_add_header(exchange, MCP_SESSION_HEADER, arena_adopt(exchange->arena, token_secret()));
    respond(exchange,
            json_pack("{ss s{s{}} so}", "protocolVersion", is_known ? asked : session_revisions[0],
                      "capabilities", "tools", "serverInfo", mcp_server_info()));
}

static void on_discover(struct exchange *exchange, UNUSED json_t *params)
{
    respond_cacheable(exchange, json_pack("{s[s] s{s{}}}", "supportedVersions", STATELESS_REVISION,
                                          "capabilities", "tools"));
}

static void on_ping(struct exchange *exchange, UNUSED json_t *params)
{
    respond(exchange, json_object());
}

static void on_list(struct exchange *exchange, UNUSED json_t *params)
{
    json_t *tools = json_array();
    EACH (publication, exchange->gateway->publications)
        json_array_append_new(tools, mcp_describe_tool(publication));
    respond_cacheable(exchange, json_pack("{so}", "tools", tools));
}

static void on_call(struct exchange *exchange, json_t *params)
{
    const char *name = json_string_value(json_object_get(params, "name"));
    const struct publication *publication =
        name ? publications_find(exchange->gateway->publications, name) : NULL;
    if (publication)
        mcp_call_start(exchange, publication, params);
    else
        exchange_json(exchange, mcp_message_revision(exchange) ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_OK,
                      rpc_error(exchange, RPC_INVALID_PARAMS,
                                "there is no tool of that name; tools/list has them", NULL));
}

static const struct method {
    const char *name;
    void (*handler)(struct exchange *exchange, json_t *params);
} methods[] = {
    {"initialize", on_initialize}, {"server/discover", on_discover}, {"ping", on_ping},
    {"tools/list", on_list},       {"tools/call", on_call},
};

static void on_request(struct exchange *exchange, const char *name, json_t *params)
{
    const char *revision = mcp_message_revision(exchange);
    if (revision && !g_str_equal(revision, STATELESS_REVISION)) {
        exchange_json(exchange, MHD_HTTP_BAD_REQUEST,
                      rpc_error(exchange, MCP_UNSUPPORTED_REVISION,
                                "troupe does not speak that revision of MCP",
                                json_pack("{s[s] ss}", "supported", STATELESS_REVISION, "requested",
                                          revision)));
        return;
    }
    for (const struct method *method = methods; method < methods + G_N_ELEMENTS(methods); method++)
        if (g_str_equal(method->name, name)) {
            method->handler(exchange, params);
            return;
        }
    /* A client with a session would take a 404 for the end of that session. */
    exchange_json(exchange, revision ? MHD_HTTP_NOT_FOUND : MHD_HTTP_OK,
                  rpc_error(exchange, RPC_METHOD_NOT_FOUND, "troupe serves only tools", NULL));
}

void mcp_receive(struct exchange *exchange)
{
    const char *version, *method;
    json_t *id = NULL;
    json_t *params = NULL;
    if (json_unpack(exchange->input, "{ss ss s?o s?o}", "jsonrpc", &version, "method", &method,
                    "id", &id, "params", &params) < 0 ||
        !g_str_equal(version, "2.0") || (id && !mcp_message_id(exchange)) ||
        (params && !json_is_object(params))) {
        exchange_fail(exchange, MHD_HTTP_BAD_REQUEST,
                      "this is not a JSON-RPC 2.0 request or notification");
    } else if (id) {
        on_request(exchange, method, params);
    } else {
        if (g_str_equal(method, "notifications/cancelled"))
            mcp_call_cancel(exchange, json_object_get(params, "requestId"));
        exchange_empty(exchange, MHD_HTTP_ACCEPTED);
    }
}
