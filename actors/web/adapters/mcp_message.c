#include "actors/web/adapters/mcp_message.h"

json_t *mcp_message_id(const struct exchange *exchange)
{
    json_t *id = json_object_get(exchange->input, "id");
    return json_is_string(id) || json_is_integer(id) ? id : NULL;
}

json_t *mcp_message_meta(const struct exchange *exchange, const char *name)
{
    return json_object_get(json_object_get(json_object_get(exchange->input, "params"), "_meta"),
                           name);
}

const char *mcp_message_revision(const struct exchange *exchange)
{
    return json_string_value(mcp_message_meta(exchange, MCP_META "protocolVersion"));
}

json_t *mcp_server_info(void)
{
    return json_pack("{ss ss}", "name", "troupe", "version", TROUPE_VERSION);
}

json_t *mcp_message_result(const struct exchange *exchange, json_t *result)
{
    if (mcp_message_revision(exchange)) {
        json_object_set_new(result, "resultType", json_string("complete"));
        json_object_update_missing_new(result, json_pack("{s{}}", "_meta"));
        json_object_set_new(json_object_get(result, "_meta"), MCP_META "serverInfo",
                            mcp_server_info());
    }
    return json_pack("{ss sO so}", "jsonrpc", "2.0", "id", mcp_message_id(exchange), "result",
                     result);
}
