/* The lines that an MCP server writes. Each result is read both as a page of tools and as the
 * result of a call. */
#include "actors/tools/mcp/headers.h"
#include "actors/tools/mcp/render.h"
#include "actors/tools/mcp/result_media.h"
#include "actors/tools/mcp/rpc.h"
#include "actors/tools/mcp/tool_index.h"
#include "tests/fuzz/fuzz.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"
/* Room for the keywords that are added to a schema, and for the properties that rise to its top. */
#define PARAMETERS_GROWTH_MAX 32

static void on_answer(UNUSED void *context, const json_t *request)
{
    json_auto_t *answer = rpc_answer(request, NULL);
    REQUIRE(member_is(answer, "jsonrpc", "2.0") && member(answer, "id"));
    REQUIRE(!member(answer, "result") != !member(answer, "error"));
    g_autofree char *line = json_text(answer);
    REQUIRE(is_text(line) && !strchr(line, '\n'));
}

static void check_parameters(const char *parameters, const json_t *input_schema)
{
    g_autofree char *given = json_text(input_schema);
    REQUIRE(strlen(parameters) <= PARAMETERS_GROWTH_MAX * (strlen(given) + 1));
    json_auto_t *schema = json_loads(parameters, 0, NULL);
    REQUIRE(member_is(schema, "type", "object") && json_is_object(member(schema, "properties")));
    REQUIRE(!member(schema, "anyOf") && !member(schema, "oneOf") && !member(schema, "allOf") &&
            !member(schema, "$ref"));
}

/* The schema's examples stand in for a model's arguments. */
static void check_headers(const char *name, const json_t *input_schema, struct arena *arena)
{
    json_t *arguments = json_array_get(member(input_schema, "examples"), 0);
    json_auto_t *request =
        rpc_request(1, "tools/call", json_pack("{ss sO*}", "name", name, "arguments", arguments));
    g_autoptr(GArray) headers = g_array_new(FALSE, FALSE, sizeof(struct http_header));
    headers_mirror(headers, request, input_schema, arena);
    for (guint i = 0; i < headers->len; i++) {
        const char *value = g_array_index(headers, struct http_header, i).value;
        REQUIRE(g_str_is_ascii(value) && !strpbrk(value, "\r\n"));
    }
}

static void check_offers(struct tool_index *tool_index, struct arena *arena)
{
    struct mcp_tool_list tools = tool_index_offer(tool_index, "lab", NULL);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (tool, tools) {
        const char *name = tool->offered_name;
        REQUIRE(g_str_has_prefix(name, "lab__") && strlen(name) <= NAME_BYTES_MAX);
        REQUIRE(strspn(name, NAME_CHARACTERS) == strlen(name));
        bool is_new = g_hash_table_add(names, (char *)name);
        REQUIRE(is_new && is_text(tool->name) && is_text(tool->description));
        check_parameters(tool->parameters, tool_index_input_schema(tool_index, tool->name));
        check_headers(tool->name, tool_index_input_schema(tool_index, tool->name), arena);
    }
}

static void check_reply(const json_t *reply, struct tool_index *tool_index, struct arena *arena)
{
    REQUIRE(json_integer_value(member(reply, "id")) == 1 && !member(reply, "method"));
    REQUIRE(is_text(rpc_describe_error(reply, arena)));
    const json_t *result = member(reply, "result");
    g_autoptr(Arena) files_arena = arena_create();
    g_autoptr(json_t) copy = json_deep_copy(result);
    struct media_file_list files = result_take_media(copy, files_arena);
    EACH (file, files)
        require_round_trip(attachment_shape(), &file->attachment, files_arena);
    g_autofree char *rendered = render_result(result);
    REQUIRE(is_text(rendered) && *rendered);

    struct error err;
    const char *cursor = NULL;
    if (tool_index_add_page(tool_index, result, &cursor, &err) < 0) {
        REQUIRE(is_safe_line(err.text));
    } else if (cursor) {
        REQUIRE(is_text(cursor));
        /* A server that sends the same page for ever is not asked for ever. */
        REQUIRE(tool_index_add_page(tool_index, result, &cursor, &err) < 0 || !cursor);
    }
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    struct tool_index *tool_index = tool_index_create();
    json_auto_t *awaited = rpc_request(1, "tools/list", NULL);
    const char *bytes = input.data;
    for (size_t at = 0, size = 0; at < input.size; at += size + 1) {
        const char *newline = memchr(bytes + at, '\n', input.size - at);
        size = newline ? (size_t)(newline - bytes) - at : input.size - at;
        json_auto_t *received = loose_parse(bytes + at, size);
        json_auto_t *reply = rpc_receive(received, awaited, on_answer, NULL);
        if (reply)
            check_reply(reply, tool_index, arena);
    }
    check_offers(tool_index, arena);
    tool_index_destroy(tool_index);
}
