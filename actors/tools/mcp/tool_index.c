#include "actors/tools/mcp/tool_index.h"

#include <string.h>

#include "actors/tools/mcp/parameters.h"
#include "common/base/sha256.h"

#define OFFERED_NAME_BYTES_MAX 64
#define DIGEST_DIGITS 8

struct tool_index {
    struct arena *arena;
    json_t *tools; /* by name, in the server's order */
    GHashTable *cursors;
    size_t bytes;
};

struct tool_index *tool_index_create(void)
{
    struct tool_index *tool_index = g_new0(struct tool_index, 1);
    tool_index->arena = arena_create();
    tool_index->tools = json_object();
    tool_index->cursors = g_hash_table_new(g_str_hash, g_str_equal);
    return tool_index;
}

void tool_index_destroy(struct tool_index *tool_index)
{
    if (!tool_index)
        return;
    g_hash_table_unref(tool_index->cursors);
    json_decref(tool_index->tools);
    arena_destroy(tool_index->arena);
    g_free(tool_index);
}

int tool_index_add_page(struct tool_index *tool_index, const json_t *result, const char **cursor,
                        struct error *err)
{
    const json_t *tools = member(result, "tools");
    if (!json_is_array(tools))
        return error_set(err, "answered tools/list without a list of tools");
    tool_index->bytes += json_dumpb(result, NULL, 0, JSON_COMPACT);
    if (tool_index->bytes > TOOL_INDEX_BYTES_MAX)
        return error_set(err, "lists more than %zu MiB of tools", TOOL_INDEX_BYTES_MAX / MIB);
    for (size_t i = 0; i < json_array_size(tools); i++) {
        json_t *tool = json_array_get(tools, i);
        const char *name = member_text(tool, "name");
        if (*name && !member(tool_index->tools, name))
            json_object_set(tool_index->tools, name, tool);
    }
    if (json_object_size(tool_index->tools) > TOOL_INDEX_TOOLS_MAX)
        return error_set(err, "lists more than %d tools", TOOL_INDEX_TOOLS_MAX);

    /* An empty cursor is a cursor. One that comes round again has nothing more to show. */
    *cursor = arena_text(tool_index->arena, json_string_value(member(result, "nextCursor")));
    if (*cursor && !g_hash_table_add(tool_index->cursors, (char *)*cursor))
        *cursor = NULL;
    if (g_hash_table_size(tool_index->cursors) >= TOOL_INDEX_PAGES_MAX)
        return error_set(err, "lists its tools on more than %d pages", TOOL_INDEX_PAGES_MAX);
    return 0;
}

static char *make_safe(const char *full_name, struct arena *arena)
{
    return g_strcanon(arena_text(arena, full_name), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-",
                      '_');
}

static void claim(json_t *claims, const char *name)
{
    json_object_set_new(claims, name, json_integer(json_integer_value(member(claims, name)) + 1));
}

/* `claims` counts the tools that want each safe name. A name is kept if it can be. Otherwise it
 * ends in a digest, which does not depend on the order of the list. */
static const char *choose_name(const char *full_name, json_t *claims, struct arena *arena)
{
    const char *safe = make_safe(full_name, arena);
    bool is_own = g_str_equal(safe, full_name) || json_integer_value(member(claims, safe)) == 1;
    if (is_own && strlen(safe) <= OFFERED_NAME_BYTES_MAX)
        return safe;
    g_autofree char *digest = g_strdup(full_name);
    char *name;
    do {
        g_autofree char *seed = digest;
        digest = g_strdup(sha256_of_text(seed).text);
        name = arena_printf(arena, "%.*s_%.*s", OFFERED_NAME_BYTES_MAX - DIGEST_DIGITS - 1, safe,
                            DIGEST_DIGITS, digest);
    } while (member(claims, name));
    claim(claims, name);
    return name;
}

struct mcp_tool_list tool_index_offer(struct tool_index *tool_index, const char *server_name,
                                      const struct secrets *secrets)
{
    struct arena *arena = tool_index->arena;
    struct mcp_tool *tools = arena_new(arena, struct mcp_tool, json_object_size(tool_index->tools));
    json_auto_t *claims = json_object();
    size_t count = 0;
    const char *name;
    json_t *listed;
    json_object_foreach (tool_index->tools, name, listed) {
        const char *description = member_text(listed, "description");
        if (!*description)
            description = member_text(listed, "title");
        g_autofree char *parameters = parameters_for_model(member(listed, "inputSchema"));
        tools[count] = (struct mcp_tool){
            .name = name,
            .offered_name = arena_printf(arena, "%s__%s", server_name, name),
            .description = arena_adopt(arena, secrets_redact(secrets, description)),
            .parameters = arena_adopt(arena, secrets_redact(secrets, parameters)),
        };
        claim(claims, make_safe(tools[count++].offered_name, arena));
    }
    for (size_t i = 0; i < count; i++)
        tools[i].offered_name = choose_name(tools[i].offered_name, claims, arena);
    return (struct mcp_tool_list){tools, count};
}

const json_t *tool_index_input_schema(const struct tool_index *tool_index, const char *name)
{
    const json_t *schema = member(member(tool_index->tools, name), "inputSchema");
    return schema ? schema : json_true();
}
