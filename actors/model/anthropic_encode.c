/* Requests for Anthropic's Messages API. */
#include "actors/model/dialect.h"

#include "actors/model/media_parts.h"

static json_t *text_block(const char *text)
{
    return json_pack("{ss ss}", "type", "text", "text", text);
}

static json_t *tool_use(const struct tool_call *call, UNUSED json_t *kept)
{
    json_t *input = loose_parse_object(call->arguments);
    return json_pack("{ss ss ss so}", "type", "tool_use", "id", call->id, "name", call->name,
                     "input", input ? input : json_object());
}

static json_t *assistant_text(const struct request_message *reply)
{
    return text_block(reply->text);
}

static const struct item_encoders encoders = {"tool_use", assistant_text, tool_use};

static json_t *tool_result(const struct request *request, const struct request_message *message)
{
    return json_pack("{ss ss so so*}", "type", "tool_result", "tool_use_id", message->call_id,
                     "content", media_parts_or_text(request, message), "is_error",
                     message->is_error ? json_true() : NULL);
}

static json_t *user_blocks(const struct request *request, const struct request_message *message)
{
    json_t *blocks = message->role == ROLE_USER ? media_parts(request, message)
                                                : json_pack("[o]", tool_result(request, message));
    if (message->cache_mark)
        request_mark_for_cache(json_array_get(blocks, json_array_size(blocks) - 1));
    return blocks;
}

/* Results, and the user's text after them, share one message. */
void anthropic_add_message(json_t *list, const struct request *request,
                           const struct request_message *message)
{
    const char *role = message->role == ROLE_ASSISTANT ? "assistant" : "user";
    json_t *merged = json_array_get(list, json_array_size(list) - 1);
    if (!member_is(merged, "role", role)) {
        merged = json_pack("{ss s[]}", "role", role, "content");
        json_array_append_new(list, merged);
    }
    if (message->role == ROLE_ASSISTANT) {
        request_add_reply(member(merged, "content"), message, &encoders);
    } else {
        json_auto_t *blocks = user_blocks(request, message);
        json_array_extend(member(merged, "content"), blocks);
    }
}

json_t *anthropic_frame(const struct request *request)
{
    json_t *body = request_body(request, "max_tokens");
    if (request->schema)
        json_object_set_new(
            body, "output_config",
            json_pack("{s{ss sO}}", "format", "type", "json_schema", "schema", request->schema));
    json_auto_t *tools = json_array();
    EACH (tool, request->tools)
        json_array_append_new(tools, request_tool(tool, "input_schema"));
    if (request->tools.count)
        json_object_set(body, "tools", tools);
    if (request->instructions)
        json_object_set_new(
            body, "system",
            json_pack("[o]", request_mark_for_cache(text_block(request->instructions))));
    json_object_set_new(body, "messages", json_array());
    return body;
}
