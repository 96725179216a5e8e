#include "actors/tools/mcp/mcp_session.h"

#include "common/base/clock.h"

#define META_PREFIX "io.modelcontextprotocol/"
#define SECOND_PROBE_MS 15000

/* The revisions that begin with `initialize`, newest first. */
static const char *const session_versions[] = {"2025-11-25", "2025-06-18", "2025-03-26",
                                               "2024-11-05"};

static json_t *client_info(void)
{
    return json_pack("{s:s, s:s}", "name", "troupe", "version", TROUPE_VERSION);
}

static json_t *capabilities(void)
{
    return json_pack("{s:{s:{}, s:{}}}", "elicitation", "form", "url");
}

static bool is_stateless(const struct session *session)
{
    return g_strcmp0(session->version, MCP_STATELESS_VERSION) == 0;
}

struct exchange session_request(struct session *session, const char *method, json_t *params,
                                const json_t *input_schema, int64_t deadline_ms,
                                struct arena *arena)
{
    if (is_stateless(session))
        json_object_set_new(params, "_meta",
                            json_pack("{s:s, s:o, s:o}", META_PREFIX "protocolVersion",
                                      session->version, META_PREFIX "clientCapabilities",
                                      capabilities(), META_PREFIX "clientInfo", client_info()));
    json_int_t id = ++session->last_id;
    json_auto_t *request = rpc_request(id, method, params);
    json_auto_t *cancellation = input_schema ? rpc_notification("notifications/cancelled",
                                                                json_pack("{s:I}", "requestId", id))
                                             : NULL;
    struct outgoing outgoing = {request, cancellation, session->version, input_schema, deadline_ms};
    struct exchange exchange = session->transport->send(session->transport, &outgoing, arena);
    if (exchange.reply && !json_is_object(member(exchange.reply, "result"))) {
        exchange.end = EXCHANGE_REFUSED;
        exchange.cause = arena_printf(arena, "answered %s with %s", method,
                                      rpc_describe_error(exchange.reply, arena));
        exchange.remedy = "check that it is an MCP server that offers tools";
    }
    return exchange;
}

static void refuse_versions(struct exchange *exchange, const json_t *versions, struct arena *arena)
{
    g_autofree char *text = versions ? json_text(versions) : g_strdup("that it does not name");
    exchange->end = EXCHANGE_REFUSED;
    exchange->cause = arena_printf(arena, "speaks only a revision of MCP %s%s",
                                   versions ? "unknown to troupe, " : "", text);
    exchange->remedy = "use a release that speaks one from 2024-11-05 to " MCP_STATELESS_VERSION;
}

static void keep_instructions(struct session *session, const struct exchange *exchange)
{
    g_free(session->instructions);
    session->instructions =
        g_strdup(member_text(member(exchange->reply, "result"), "instructions"));
}

static struct exchange discover(struct session *session, int64_t deadline_ms, struct arena *arena)
{
    session->version = MCP_STATELESS_VERSION;
    struct exchange exchange =
        session_request(session, "server/discover", json_object(), NULL, deadline_ms, arena);
    if (exchange.end != EXCHANGE_DONE)
        return exchange;
    keep_instructions(session, &exchange);
    const json_t *versions = member(member(exchange.reply, "result"), "supportedVersions");
    for (size_t i = 0; i < json_array_size(versions); i++)
        if (g_strcmp0(json_string_value(json_array_get(versions, i)), session->version) == 0)
            return exchange;
    refuse_versions(&exchange, versions, arena);
    return exchange;
}

static struct exchange initialize(struct session *session, int64_t deadline_ms, struct arena *arena)
{
    session->version = NULL;
    json_t *params = json_pack("{s:s, s:o, s:o}", "protocolVersion", session_versions[0],
                               "capabilities", capabilities(), "clientInfo", client_info());
    struct exchange exchange =
        session_request(session, "initialize", params, NULL, deadline_ms, arena);
    if (exchange.end != EXCHANGE_DONE)
        return exchange;

    const json_t *result = member(exchange.reply, "result");
    for (size_t i = 0; i < G_N_ELEMENTS(session_versions); i++)
        if (member_is(result, "protocolVersion", session_versions[i]))
            session->version = session_versions[i];
    if (!session->version) {
        refuse_versions(&exchange, member(result, "protocolVersion"), arena);
        return exchange;
    }
    keep_instructions(session, &exchange);
    exchange_clear(&exchange);
    json_auto_t *ready = rpc_notification("notifications/initialized", NULL);
    struct outgoing outgoing = {ready, .version = session->version, .deadline_ms = deadline_ms};
    return session->transport->send(session->transport, &outgoing, arena);
}

/* Silence after server/discover means an old server that ignores it, or any server that is still
 * starting. So the wait is short, and what becomes of `initialize` tells them apart. */
static struct exchange detect(struct session *session, int64_t deadline_ms, struct arena *arena)
{
    int64_t probe_deadline_ms = clock_monotonic_ms() + session->transport->probe_ms;
    struct exchange exchange = discover(session, MIN(deadline_ms, probe_deadline_ms), arena);
    if (exchange.end == EXCHANGE_DONE || exchange.end == EXCHANGE_ABANDONED)
        return exchange;
    bool was_silent = exchange.end == EXCHANGE_TIMED_OUT;
    bool met_probe = session->transport->connected;
    exchange_clear(&exchange);

    exchange = initialize(session, deadline_ms, arena);
    if (met_probe && exchange.end == EXCHANGE_BROKEN && !session->transport->connected) {
        /* The probe may be what killed it. */
        exchange_clear(&exchange);
        return initialize(session, deadline_ms, arena);
    }
    if (was_silent && exchange.end == EXCHANGE_REFUSED) {
        /* It is up now. If this fails too, its reason for refusing is the one to tell. */
        struct exchange second =
            discover(session, MIN(deadline_ms, clock_monotonic_ms() + SECOND_PROBE_MS), arena);
        if (second.end == EXCHANGE_DONE) {
            exchange_clear(&exchange);
            return second;
        }
        exchange_clear(&second);
    }
    return exchange;
}

struct exchange session_handshake(struct session *session, int64_t deadline_ms, struct arena *arena)
{
    bool is_known_old = session->version && !is_stateless(session);
    struct exchange exchange = is_known_old ? initialize(session, deadline_ms, arena)
                                            : detect(session, deadline_ms, arena);
    if (exchange.end != EXCHANGE_DONE)
        session->transport->disconnect(session->transport);
    return exchange;
}
