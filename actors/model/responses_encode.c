/* Requests for OpenAI's Responses API. Nothing is stored at the provider. */
#include "actors/model/dialect.h"

#include "actors/model/media_parts.h"

/* `kept` has the other fields that the provider gave the item, or is NULL. */
static json_t *function_call(const struct tool_call *call, json_t *kept)
{
    json_t *item = json_pack("{ss ss ss ss}", "type", "function_call", "call_id", call->id, "name",
                             call->name, "arguments", request_arguments(call));
    json_object_update_missing(item, kept);
    return item;
}

static json_t *assistant_text(const struct request_message *reply)
{
    return json_pack("{ss ss ss*}", "role", "assistant", "content", reply->text, "phase",
                     reply->phase ? phase_names[reply->phase] : NULL);
}

static const struct item_encoders encoders = {"function_call", assistant_text, function_call};

/* Some servers number the items of each reply from the start, and a repeated id is refused. */
static void drop_repeated_id(json_t *item, const struct request *request, size_t message_index)
{
    const char *id = member_text(item, "id");
    if (g_hash_table_contains(request->item_ids, id))
        json_object_del(item, "id");
    else if (*id)
        g_hash_table_insert(request->item_ids, g_strdup(id), GSIZE_TO_POINTER(message_index));
}

void responses_add_message(json_t *list, const struct request *request,
                           const struct request_message *message)
{
    size_t first = json_array_size(list);
    if (message->role == ROLE_ASSISTANT)
        request_add_reply(list, message, &encoders);
    else if (message->role == ROLE_TOOL)
        json_array_append_new(list, json_pack("{ss ss so}", "type", "function_call_output",
                                              "call_id", message->call_id, "output",
                                              media_parts_or_text(request, message)));
    else
        json_array_append_new(list, json_pack("{ss so}", "role", "user", "content",
                                              media_parts_or_text(request, message)));
    for (size_t i = first; i < json_array_size(list); i++)
        drop_repeated_id(json_array_get(list, i), request,
                         (size_t)(message - request->messages.items));
}

json_t *responses_frame(const struct request *request)
{
    json_t *body = request_body(request, "max_output_tokens");
    json_object_set_new(body, "store", json_false());
    if (!request->quirks.no_encrypted_reasoning)
        json_object_set_new(body, "include", json_pack("[s]", "reasoning.encrypted_content"));
    if (request->schema)
        json_object_set_new(body, "text",
                            json_pack("{s{ss ss sb sO}}", "format", "type", "json_schema", "name",
                                      "reply", "strict", request->schema_is_strict, "schema",
                                      request->schema));
    json_auto_t *tools = json_array();
    EACH (tool, request->tools) {
        json_t *item = json_pack("{ss sb}", "type", "function", "strict", false);
        json_object_update_new(item, request_tool(tool, "parameters"));
        json_array_append_new(tools, item);
    }
    if (request->tools.count)
        json_object_set(body, "tools", tools);
    if (request->instructions)
        json_object_set_new(body, "instructions", json_string(request->instructions));
    json_object_set_new(body, "input", json_array());
    return body;
}
