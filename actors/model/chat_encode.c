/* Requests for OpenAI's Chat Completions and the servers that copy it. */
#include "actors/model/dialect.h"

#include "actors/model/media_parts.h"

static json_t *content(const struct request *request, const char *text, bool cache_mark)
{
    if (!cache_mark || !request->quirks.cache_marks)
        return json_string(text);
    return json_pack("[o]",
                     request_mark_for_cache(json_pack("{ss ss}", "type", "text", "text", text)));
}

/* `extras` has the extra_content of each call, or null. */
static json_t *tool_calls(const struct request *request, struct tool_call_list calls,
                          const json_t *extras)
{
    json_t *list = json_array();
    for (size_t i = 0; i < calls.count; i++) {
        const struct tool_call *call = &calls.items[i];
        json_t *item = json_pack("{ss ss s{ss ss}}", "id", call->id, "type", "function", "function",
                                 "name", call->name, "arguments", request_arguments(call));
        json_t *extra = json_array_get(extras, i);
        if (json_is_object(extra))
            json_object_set(item, "extra_content", extra);
        else if (i == 0 && request->quirks.wants_signature)
            json_object_set_new(item, "extra_content",
                                json_pack("{s{ss}}", "google", "thought_signature",
                                          "skip_thought_signature_validator"));
        json_array_append_new(list, item);
    }
    return list;
}

static json_t *assistant_message(const struct request *request, const struct request_message *reply)
{
    json_auto_t *state = reply->state ? loose_parse_object(reply->state) : NULL;
    json_t *message = json_pack("{ss ss?}", "role", "assistant", "content", reply->text);
    if (reply->calls.count) {
        json_object_set_new(message, "tool_calls",
                            tool_calls(request, reply->calls, member(state, "calls")));
    }
    json_object_update(message, member(state, "message"));
    /* A server that wants reasoning_content wants it with every call, even one that had none. */
    if (request->quirks.wants_reasoning && member(message, "tool_calls") &&
        !member(message, "reasoning_content"))
        json_object_set_new(message, "reasoning_content", json_string(""));
    return message;
}

static json_t *user_content(const struct request *request, const struct request_message *message)
{
    if (!message->attachments.count)
        return content(request, message->text, message->cache_mark);
    json_t *parts = media_parts(request, message);
    if (message->cache_mark && request->quirks.cache_marks)
        request_mark_for_cache(json_array_get(parts, json_array_size(parts) - 1));
    return parts;
}

void chat_add_message(json_t *list, const struct request *request,
                      const struct request_message *message)
{
    if (message->role == ROLE_ASSISTANT)
        json_array_append_new(list, assistant_message(request, message));
    else
        json_array_append_new(list, json_pack("{ss ss* so}", "role", role_names[message->role],
                                              "tool_call_id", message->call_id, "content",
                                              user_content(request, message)));
}

static json_t *response_format(const struct request *request)
{
    enum schema_form form = request->quirks.schema_form;
    if (form == SCHEMA_NAMED)
        return json_pack("{ss s{ss sb sO}}", "type", "json_schema", "json_schema", "name", "reply",
                         "strict", request->schema_is_strict, "schema", request->schema);
    return json_pack("{ss sO*}", "type", "json_object", "schema",
                     form == SCHEMA_IN_OBJECT ? request->schema : NULL);
}

json_t *chat_frame(const struct request *request)
{
    const struct quirks *quirks = &request->quirks;
    json_t *body = request_body(request, quirks->max_completion_tokens ? "max_completion_tokens"
                                                                       : "max_tokens");
    if (!quirks->usage_unasked)
        json_object_set_new(body, "stream_options", json_pack("{sb}", "include_usage", true));
    if (request->schema)
        json_object_set_new(body, "response_format", response_format(request));
    json_auto_t *tools = json_array();
    EACH (tool, request->tools)
        json_array_append_new(tools, json_pack("{ss so}", "type", "function", "function",
                                               request_tool(tool, "parameters")));
    if (request->tools.count)
        json_object_set(body, "tools", tools);
    json_t *messages = json_array();
    if (request->instructions)
        json_array_append_new(messages, json_pack("{ss so}", "role", "system", "content",
                                                  content(request, request->instructions, true)));
    json_object_set_new(body, "messages", messages);
    return body;
}
