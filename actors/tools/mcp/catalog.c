#include "actors/tools/mcp/catalog.h"

#include <string.h>

#include "actors/tools/mcp/parameters.h"

#define OFFERED_NAME_BYTES_MAX 64
#define DIGEST_DIGITS 8

struct catalog {
    struct arena *arena;
    json_t *tools; /* by name, in the server's order */
    GHashTable *cursors;
    size_t bytes;
};

struct catalog *catalog_create(void)
{
    struct catalog *catalog = g_new0(struct catalog, 1);
    catalog->arena = arena_create();
    catalog->tools = json_object();
    catalog->cursors = g_hash_table_new(g_str_hash, g_str_equal);
    return catalog;
}

void catalog_destroy(struct catalog *catalog)
{
    if (!catalog)
        return;
    g_hash_table_unref(catalog->cursors);
    json_decref(catalog->tools);
    arena_destroy(catalog->arena);
    g_free(catalog);
}

int catalog_add_page(struct catalog *catalog, const json_t *result, const char **cursor,
                     struct error *err)
{
    const json_t *tools = member(result, "tools");
    if (!json_is_array(tools))
        return error_set(err, "answered tools/list without a list of tools");
    catalog->bytes += json_dumpb(result, NULL, 0, JSON_COMPACT);
    if (catalog->bytes > CATALOG_BYTES_MAX)
        return error_set(err, "lists more than %zu MiB of tools", CATALOG_BYTES_MAX / MIB);
    for (size_t i = 0; i < json_array_size(tools); i++) {
        json_t *tool = json_array_get(tools, i);
        const char *name = member_text(tool, "name");
        if (*name && !member(catalog->tools, name))
            json_object_set(catalog->tools, name, tool);
    }
    if (json_object_size(catalog->tools) > CATALOG_TOOLS_MAX)
        return error_set(err, "lists more than %d tools", CATALOG_TOOLS_MAX);

    /* An empty cursor is a cursor. One that comes round again has nothing more to show. */
    *cursor = arena_text(catalog->arena, json_string_value(member(result, "nextCursor")));
    if (*cursor && !g_hash_table_add(catalog->cursors, (char *)*cursor))
        *cursor = NULL;
    if (g_hash_table_size(catalog->cursors) >= CATALOG_PAGES_MAX)
        return error_set(err, "lists its tools on more than %d pages", CATALOG_PAGES_MAX);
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
        digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, seed, -1);
        name = arena_printf(arena, "%.*s_%.*s", OFFERED_NAME_BYTES_MAX - DIGEST_DIGITS - 1, safe,
                            DIGEST_DIGITS, digest);
    } while (member(claims, name));
    claim(claims, name);
    return name;
}

struct mcp_tool_list catalog_offer(struct catalog *catalog, const char *server_name,
                                   const struct secrets *secrets)
{
    struct arena *arena = catalog->arena;
    struct mcp_tool *tools = arena_new(arena, struct mcp_tool, json_object_size(catalog->tools));
    json_auto_t *claims = json_object();
    size_t count = 0;
    const char *name;
    json_t *listed;
    json_object_foreach (catalog->tools, name, listed) {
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

const json_t *catalog_input_schema(const struct catalog *catalog, const char *name)
{
    const json_t *schema = member(member(catalog->tools, name), "inputSchema");
    return schema ? schema : json_true();
}
