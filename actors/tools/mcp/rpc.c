#include "actors/tools/mcp/rpc.h"

#define METHOD_NOT_FOUND (-32601)

json_t *rpc_notification(const char *method, json_t *params)
{
    return json_pack("{s:s, s:s, s:o*}", "jsonrpc", "2.0", "method", method, "params", params);
}

json_t *rpc_request(json_int_t id, const char *method, json_t *params)
{
    json_t *request = rpc_notification(method, params);
    json_object_set_new(request, "id", json_integer(id));
    return request;
}

json_t *rpc_answer(const json_t *request, json_t *result)
{
    json_t *id = member(request, "id");
    if (result || member_is(request, "method", "ping"))
        return json_pack("{s:s, s:O, s:o}", "jsonrpc", "2.0", "id", id, "result",
                         result ? result : json_object());
    return json_pack("{s:s, s:O, s:{s:i, s:s}}", "jsonrpc", "2.0", "id", id, "error", "code",
                     METHOD_NOT_FOUND, "message",
                     "troupe answers only ping and elicitation/create");
}

static bool is_reply_to(const json_t *message, const json_t *awaited)
{
    return json_equal(member(message, "id"), member(awaited, "id")) &&
           (json_object_get(message, "result") || member(message, "error"));
}

json_t *rpc_receive(json_t *received, const json_t *awaited, rpc_answerer *answer, void *context)
{
    json_t *reply = NULL;
    bool is_batch = json_is_array(received);
    for (size_t i = 0; i < (is_batch ? json_array_size(received) : 1); i++) {
        json_t *message = is_batch ? json_array_get(received, i) : received;
        if (member(message, "method") && member(message, "id")) {
            answer(context, message);
        } else if (!reply && is_reply_to(message, awaited)) {
            reply = json_incref(message);
        }
    }
    return reply;
}

const char *rpc_describe_error(const json_t *reply, struct arena *arena)
{
    const json_t *error = member(reply, "error");
    if (!error)
        return "no result";
    if (!json_is_object(error))
        return arena_printf(arena, "the error %s", (char *)arena_adopt(arena, json_text(error)));
    const json_t *data = member(error, "data");
    g_autofree char *detail = data ? json_text(data) : g_strdup("");
    return arena_printf(arena, "error %" JSON_INTEGER_FORMAT ": %s%s%s",
                        json_integer_value(member(error, "code")), member_text(error, "message"),
                        data ? " " : "", detail);
}
