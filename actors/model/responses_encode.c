/* Requests for OpenAI's Responses API. Nothing is stored at the provider. */
#include "actors/model/dialect.h"

#include "actors/model/media_parts.h"

/* `kept` has the other fields that the provider gave the item, or is NULL. */
static json_t *function_call(const struct tool_call *call, json_t *kept)
{
    json_t *item = json_pack("{ss ss ss ss}", "type", "function_call", "call_id", call->id, "name",
                             call->name, "arguments", call->arguments);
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
static void drop_repeated_ids(json_t *input)
{
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    size_t i;
    json_t *item;
    json_array_foreach (input, i, item) {
        const char *id = member_text(item, "id");
        if (g_hash_table_contains(ids, id))
            json_object_del(item, "id");
        else if (*id)
            g_hash_table_add(ids, (char *)id);
    }
}

static json_t *input_items(const struct request *request)
{
    json_t *input = json_array();
    EACH (message, request->messages) {
        if (message->role == ROLE_ASSISTANT)
            request_add_reply(input, message, &encoders);
        else if (message->role == ROLE_TOOL)
            json_array_append_new(input, json_pack("{ss ss so}", "type", "function_call_output",
                                                   "call_id", message->call_id, "output",
                                                   media_parts_or_text(request, message)));
        else
            json_array_append_new(input, json_pack("{ss so}", "role", "user", "content",
                                                   media_parts_or_text(request, message)));
    }
    drop_repeated_ids(input);
    return input;
}

json_t *responses_encode(const struct request *request)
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
    json_object_set_new(body, "input", input_items(request));
    return body;
}
