#include "actors/tools/mcp/mcp.h"

#include <string.h>

#include "actors/tools/mcp/elicitation.h"
#include "actors/tools/mcp/mcp_session.h"
#include "actors/tools/mcp/render.h"
#include "actors/tools/mcp/result_media.h"
#include "actors/tools/mcp/tool_index.h"
#include "common/base/clock.h"
#include "common/base/text.h"

/* Requests for one call, when the server keeps asking to be called back. */
#define ROUNDS_MAX 16
/* Leaves room in an error for the remedy and for what the server printed. */
#define CAUSE_BYTES_MAX 600
#define INSTRUCTIONS_BYTES_MAX (16 * KIB)

struct mcp {
    const struct tool_context *tool_context;
    const struct tool *server;
    struct session session;
    struct tool_index *tool_index;
    struct mcp_tool_list tools;
    int restarts; /* since a call was last answered */
    bool has_missed_call;
};

static int64_t timeout_ms(const struct mcp *mcp)
{
    return mcp->server->timeout_ms ? mcp->server->timeout_ms : MCP_TIMEOUT_MS;
}

static int64_t deadline_from_now(const struct mcp *mcp)
{
    return MIN(clock_monotonic_ms() + timeout_ms(mcp), mcp->tool_context->deadline_ms);
}

static bool turn_is_over(const struct mcp *mcp, const struct exchange *exchange)
{
    return exchange->end == EXCHANGE_ABANDONED ||
           (exchange->end == EXCHANGE_TIMED_OUT &&
            clock_monotonic_ms() >=
                mcp->tool_context->deadline_ms + mcp->session.transport->asking_ms);
}

static char *redact_and_cap(const struct mcp *mcp, const char *text, size_t bytes_max,
                            struct arena *arena)
{
    struct capture *capture = capture_create(bytes_max);
    capture_append(capture, text, strlen(text));
    char *kept = arena_adopt(arena, capture_text(capture, mcp->tool_context->secrets));
    capture_destroy(capture);
    return kept;
}

/* What follows the server's name in a sentence. Not redacted. */
static const char *cause_of(const struct mcp *mcp, const struct exchange *exchange,
                            struct arena *arena)
{
    if (exchange->end != EXCHANGE_TIMED_OUT)
        return exchange->cause;
    if (turn_is_over(mcp, exchange))
        return "had not answered when the turn's time ran out";
    return arena_printf(arena, "%s (its timeout is %g s)", exchange->cause,
                        (double)timeout_ms(mcp) / 1000);
}

static struct exchange list_tools(struct mcp *mcp, int64_t deadline_ms, struct arena *arena)
{
    const char *cursor = NULL;
    do {
        struct exchange page =
            session_request(&mcp->session, "tools/list", json_pack("{s:s*}", "cursor", cursor),
                            NULL, deadline_ms, arena);
        if (page.end != EXCHANGE_DONE)
            return page;
        struct error err;
        int status =
            tool_index_add_page(mcp->tool_index, member(page.reply, "result"), &cursor, &err);
        exchange_clear(&page);
        if (status < 0)
            return (struct exchange){EXCHANGE_REFUSED, .cause = arena_text(arena, err.text),
                                     .remedy = "set it up to offer fewer, or use another server"};
    } while (cursor);
    mcp->tools = tool_index_offer(mcp->tool_index, mcp->server->name, mcp->tool_context->secrets);
    return (struct exchange){EXCHANGE_DONE};
}

static void explain_open_failure(const struct mcp *mcp, const struct exchange *exchange,
                                 struct arena *arena, struct error *err)
{
    const struct transport *transport = mcp->session.transport;
    error_set(err, "the MCP server %s %s", mcp->server->name,
              redact_and_cap(mcp, cause_of(mcp, exchange, arena), CAUSE_BYTES_MAX, arena));
    if (!turn_is_over(mcp, exchange))
        error_set(err, "%s; %s", err->text, exchange->remedy);
    const char *printed = transport->printed(transport, arena);
    if (printed)
        error_set(err, "%s. It printed: %s", err->text, printed);
    g_autofree char *line = text_line_for_terminal(err->text);
    error_set(err, "%s", line);
}

struct mcp *mcp_open(const struct tool_context *tool_context, const struct tool *tool,
                     const struct child_spec *spec, struct error *err)
{
    struct transport *transport = spec ? transport_stdio_create(tool_context, spec)
                                       : transport_http_create(tool_context, tool, err);
    if (!transport) {
        error_set(err, "the MCP server %s: %s", tool->name, err->text);
        return NULL;
    }
    transport->server = tool->name;
    struct mcp *mcp = g_new(struct mcp, 1);
    *mcp = (struct mcp){tool_context, tool, {transport}, tool_index_create()};

    g_autoptr(Arena) arena = arena_create();
    int64_t deadline_ms = deadline_from_now(mcp);
    g_auto(Exchange) exchange = session_handshake(&mcp->session, deadline_ms, arena);
    if (exchange.end == EXCHANGE_DONE) {
        exchange_clear(&exchange);
        exchange = list_tools(mcp, deadline_ms, arena);
    }
    if (exchange.end == EXCHANGE_DONE)
        return mcp;
    explain_open_failure(mcp, &exchange, arena, err);
    mcp_close(mcp);
    return NULL;
}

void mcp_close(struct mcp *mcp)
{
    if (!mcp)
        return;
    mcp->session.transport->destroy(mcp->session.transport);
    tool_index_destroy(mcp->tool_index);
    g_free(mcp->session.instructions);
    g_free(mcp);
}

struct mcp_tool_list mcp_tools(const struct mcp *mcp)
{
    return mcp->tools;
}

bool mcp_has_state(const struct mcp *mcp)
{
    return mcp->session.transport->has_state;
}

bool mcp_has_missed_call(const struct mcp *mcp)
{
    return mcp->has_missed_call;
}

const char *mcp_instructions(const struct mcp *mcp, struct arena *arena)
{
    const char *text = mcp->session.instructions;
    return text_is_blank(text) ? NULL : redact_and_cap(mcp, text, INSTRUCTIONS_BYTES_MAX, arena);
}

static struct exchange reconnect(struct mcp *mcp, struct arena *arena)
{
    if (mcp->restarts == MCP_RESTARTS_MAX)
        return (struct exchange){
            EXCHANGE_BROKEN, .cause = "keeps failing, and is not started again after " G_STRINGIFY(
                                 MCP_RESTARTS_MAX) " tries"};
    mcp->restarts++;
    struct exchange exchange = session_handshake(&mcp->session, deadline_from_now(mcp), arena);
    g_clear_pointer(&exchange.reply, json_decref);
    exchange.delivered = false; /* the handshake was delivered, but the tool call was not */
    return exchange;
}

/* True if the server wants to be called again, with nothing that troupe cannot give. */
static bool can_continue(const struct mcp *mcp, const json_t *result)
{
    json_t *requests = member(result, "inputRequests");
    const char *key;
    json_t *request;
    json_object_foreach (requests, key, request)
        if (!is_elicitation(request) || !mcp->tool_context->asker)
            return false;
    return member_is(result, "resultType", "input_required") &&
           (json_object_size(requests) || member(result, "requestState"));
}

/* NULL if there are no requests. */
static json_t *ask_person(struct mcp *mcp, json_t *requests)
{
    json_t *responses = json_object_size(requests) ? json_object() : NULL;
    const char *key;
    json_t *request;
    json_object_foreach (requests, key, request)
        json_object_set_new(responses, key, transport_elicit(mcp->session.transport, request));
    return responses;
}

static struct exchange send_call(struct mcp *mcp, const char *name, const json_t *arguments,
                                 struct arena *arena)
{
    struct exchange exchange = {EXCHANGE_DONE};
    if (!mcp->session.transport->connected)
        exchange = reconnect(mcp, arena);
    if (exchange.end != EXCHANGE_DONE)
        return exchange;

    int64_t deadline_ms = deadline_from_now(mcp);
    const json_t *schema = tool_index_input_schema(mcp->tool_index, name);
    for (int round = 0; round < ROUNDS_MAX; round++) {
        const json_t *result = member(exchange.reply, "result");
        if (round > 0 && !can_continue(mcp, result))
            break;
        json_t *params = json_pack("{s:s, s:O, s:O*, s:o*}", "name", name, "arguments", arguments,
                                   "requestState", member(result, "requestState"), "inputResponses",
                                   ask_person(mcp, member(result, "inputRequests")));
        exchange_clear(&exchange);
        exchange = session_request(&mcp->session, "tools/call", params, schema, deadline_ms, arena);
        exchange.delivered |= round > 0;
    }
    return exchange;
}

static struct tool_result report_failure(const struct mcp *mcp, const struct exchange *exchange,
                                         struct arena *arena)
{
    const struct transport *transport = mcp->session.transport;
    const char *printed = transport->connected ? NULL : transport->printed(transport, arena);
    enum tool_end end = TOOL_FAILED;
    const char *effects = " The call was not run.";
    if (exchange->reply) {
        effects = "";
    } else if (exchange->delivered) {
        end = TOOL_UNKNOWN;
        effects = " The call may have had effects.";
    }
    return (struct tool_result){
        turn_is_over(mcp, exchange) ? TOOL_ABANDONED : end,
        arena_printf(arena, "The MCP server %s %s.%s%s%s", mcp->server->name,
                     cause_of(mcp, exchange, arena), effects,
                     printed ? "\nThe server printed:\n" : "", printed ? printed : ""),
    };
}

static struct tool_result report_result(const json_t *result, struct arena *arena)
{
    if (!member(result, "resultType") || member_is(result, "resultType", "complete"))
        return (struct tool_result){
            json_is_true(member(result, "isError")) ? TOOL_FAILED : TOOL_SUCCEEDED,
            arena_adopt(arena, render_result(result)),
        };
    const json_t *requests = member(result, "inputRequests");
    if (json_object_size(requests) > 0)
        return (struct tool_result){
            TOOL_FAILED,
            arena_printf(arena,
                         "The tool did not finish. It asks for input that troupe cannot give: %s",
                         (char *)arena_adopt(arena, json_text(requests))),
        };
    return (struct tool_result){
        TOOL_UNKNOWN,
        arena_printf(arena,
                     "The tool did not finish: its last result is of the type \"%s\". The call may "
                     "have had effects.",
                     member_text(result, "resultType")),
    };
}

struct tool_result mcp_call(struct mcp *mcp, const struct mcp_tool *tool, const json_t *arguments,
                            struct arena *arena)
{
    g_autoptr(Arena) scratch = arena_create();
    json_auto_t *none = json_object();
    if (!arguments)
        arguments = none;
    mcp->session.transport->asking_ms = 0;
    bool was_connected = mcp->session.transport->connected;
    g_auto(Exchange) exchange = send_call(mcp, tool->name, arguments, scratch);
    bool was_found_gone = was_connected && !mcp->session.transport->connected &&
                          (exchange.end == EXCHANGE_BROKEN || exchange.end == EXCHANGE_REFUSED);
    if (was_found_gone && !exchange.delivered)
        exchange = send_call(mcp, tool->name, arguments, scratch);
    if (exchange.reply)
        mcp->restarts = 0;
    else
        mcp->has_missed_call = true;

    struct media_file_list files = result_take_media(member(exchange.reply, "result"), arena);
    struct tool_result result = exchange.end == EXCHANGE_DONE
                                    ? report_result(member(exchange.reply, "result"), scratch)
                                    : report_failure(mcp, &exchange, scratch);
    result.text = redact_and_cap(mcp, result.text, TOOL_OUTPUT_BYTES_MAX, arena);
    result.files = files;
    return result;
}
