#include "actors/web/adapters/mcp_call.h"

#include "actors/web/adapters/mcp_message.h"
#include "actors/web/adapters/run_output.h"
#include "actors/web/api/start.h"
#include "actors/web/event_stream.h"
#include "common/base/clock.h"
#include "common/pipeline/inputs.h"

#define PROGRESS_MS 5000

struct call {
    struct awaited awaited;
    const char *key; /* in the gateway's table of calls */
    bool is_cancelled;
    json_t *progress_token;
    json_int_t progress;
    int64_t progress_ms;
    const char *doing; /* in the exchange's arena */
};

/* Unless the pipeline makes its own task, or has an input of that name. */
static bool takes_task(const struct pipeline *pipeline)
{
    return !pipeline->task && !inputs_find(pipeline->inputs, "task", &(struct error){0});
}

json_t *mcp_describe_tool(const struct publication *publication)
{
    const struct pipeline *pipeline = publication->pipeline;
    json_t *schema = publication_input_schema(publication);
    if (takes_task(pipeline)) {
        json_object_set_new(json_object_get(schema, "properties"), "task",
                            json_pack("{ss ss}", "type", "string", "description", "What to do"));
        if (!pipeline->inputs.count)
            json_array_append_new(json_object_get(schema, "required"), json_string("task"));
    }
    return json_pack("{ss ss* so}", "name", pipeline->name, "description", pipeline->description,
                     "inputSchema", schema);
}

static json_t *result_with_text(const char *text, bool is_error)
{
    return json_pack("{s[{ss ss}] sb}", "content", "type", "text", "text", text, "isError",
                     is_error);
}

json_t *mcp_call_failure(const char *message)
{
    return result_with_text(message, true);
}

static void on_done(struct exchange *exchange, const struct result *run, const char *text)
{
    json_t *result = result_with_text(text, false);
    g_autoptr(json_t) data = run->data ? json_read(text, 0, NULL) : NULL;
    if (json_is_object(data))
        json_object_set(result, "structuredContent", data);
    json_object_set_new(result, "_meta", json_pack("{ss}", "troupe/run", run->id));
    exchange_json(exchange, MHD_HTTP_OK, mcp_message_result(exchange, result));
}

static void send_progress(struct exchange *exchange, struct call *call)
{
    g_autoptr(json_t) note =
        json_pack("{ss ss s{sO sI ss}}", "jsonrpc", "2.0", "method", "notifications/progress",
                  "params", "progressToken", call->progress_token, "progress", ++call->progress,
                  "message", call->doing);
    if (event_stream_has_room(exchange->stream))
        event_stream_send(exchange->stream, note);
    call->progress_ms = clock_monotonic_ms() + PROGRESS_MS;
}

static void note_request(const struct exchange *exchange, struct call *call,
                         const struct record_approval_requested *request)
{
    const char *url = exchange->gateway->web_address.url;
    bool is_question = request->kind == APPROVAL_QUESTION;
    const char *command = is_question ? "troupe answer " : "troupe approve ";
    call->doing = arena_printf(exchange->arena, "waiting for %s: %s%s%s",
                               is_question ? "an answer" : "approval", url ? url : command,
                               url ? "/approvals/" : "", request->id);
}

static void on_record(void *context, const struct record *record)
{
    struct exchange *exchange = context;
    struct call *call = exchange->state;
    if (record->type == RECORD_TURN_STARTED || record->type == RECORD_APPROVAL_ANSWERED)
        call->doing = arena_printf(exchange->arena, "%s is working",
                                   record->agent ? record->agent : "the run");
    else if (record->type == RECORD_APPROVAL_REQUESTED)
        note_request(exchange, call, &record->approval_requested);
    else
        return;
    send_progress(exchange, call);
}

static void tick(struct exchange *exchange)
{
    struct call *call = exchange->state;
    if (clock_monotonic_ms() >= call->progress_ms)
        send_progress(exchange, call);
}

static void on_started(struct exchange *exchange, UNUSED const struct msg *answer)
{
    struct call *call = exchange->state;
    event_stream_open(exchange);
    if (call->progress_token) {
        call->doing = arena_printf(exchange->arena, "run %s has started", call->awaited.run);
        send_progress(exchange, call);
        exchange->tick = tick;
        exchange->reader = (struct feed_reader){call->awaited.run, 0, {on_record, NULL, exchange}};
        feed_add_reader(exchange->gateway->feed, &exchange->reader);
    }
    run_output_await(exchange);
}

/* From 2026-07-28 on, a client cancels a call over HTTP by hanging up. Before that, a lost
 * connection cancelled nothing. A client that closes standard input has gone for good. */
static void end_call(struct exchange *exchange)
{
    const struct call *call = exchange->state;
    struct gateway *gateway = exchange->gateway;
    if (g_hash_table_lookup(gateway->mcp_calls, call->key) == exchange)
        g_hash_table_remove(gateway->mcp_calls, call->key);
    bool hanging_up_cancels = mcp_message_revision(exchange) || !exchange->connection;
    if (call->is_cancelled || (hanging_up_cancels && !exchange->is_answered))
        client_send(gateway->client, (struct msg){.type = MSG_CANCEL, .run = call->awaited.run},
                    ONE_PAGE, NULL, NULL);
}

/* Clients that share a token count their ids alike, and differ by their sessions. */
static const char *key_of(struct exchange *exchange, const json_t *id)
{
    const char *session = exchange_header(exchange, MCP_SESSION_HEADER);
    g_autofree char *text = json_write(id, JSON_COMPACT);
    return start_id_for_key(exchange, session ? session : "", text);
}

void mcp_call_cancel(struct exchange *exchange, const json_t *id)
{
    struct exchange *other =
        g_hash_table_lookup(exchange->gateway->mcp_calls, key_of(exchange, id));
    if (!other || other->is_answered)
        return;
    ((struct call *)other->state)->is_cancelled = true;
    exchange_drop(other);
}

/* MCP forbids a client to use a request's id twice in a session. So the same request again is a
 * retry, and joins the first one's run. With no session, nothing tells a retry from a new call. */
static const char *run_id_for(struct exchange *exchange, const char *fingerprint)
{
    const char *session = exchange_header(exchange, MCP_SESSION_HEADER);
    return session && *session && !mcp_message_revision(exchange)
               ? start_id_for_key(exchange, session, fingerprint)
               : arena_text(exchange->arena, id_random().text);
}

void mcp_call_start(struct exchange *exchange, const struct publication *publication,
                    json_t *params)
{
    if (!exchange_hold(exchange))
        return;
    json_t *arguments = json_object_get(params, "arguments");
    json_t *task = takes_task(publication->pipeline) ? json_object_get(arguments, "task") : NULL;
    json_t *token = mcp_message_meta(exchange, "progressToken");
    struct call *call = exchange->state = arena_new(exchange->arena, struct call, 1);
    const char *fingerprint = start_fingerprint(exchange);
    *call = (struct call){.awaited = {run_id_for(exchange, fingerprint), on_done},
                          .key = key_of(exchange, mcp_message_id(exchange)),
                          .progress_token =
                              json_is_string(token) || json_is_integer(token) ? token : NULL};
    if (task && !json_is_string(task)) {
        exchange_fail(exchange, MHD_HTTP_BAD_REQUEST, "`task` must be a string");
        return;
    }
    g_autoptr(json_t) inputs = json_is_null(arguments) ? NULL : json_copy(arguments);
    if (task)
        json_object_del(inputs, "task");
    if (!exchange->connection || exchange_header(exchange, MCP_SESSION_HEADER))
        g_hash_table_replace(exchange->gateway->mcp_calls, (char *)call->key, exchange);
    exchange->end = end_call;
    start_run(exchange,
              &(struct start){publication, .task = json_string_value(task), .inputs = inputs,
                              .run = call->awaited.run, .fingerprint = fingerprint},
              on_started);
}
