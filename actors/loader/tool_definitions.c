#include "actors/loader/tool_definitions.h"

#include <string.h>

#include "actors/loader/argv.h"
#include "actors/loader/expand.h"
#include "actors/loader/inline_schema.h"
#include "actors/loader/sandbox_options.h"
#include "actors/loader/url_headers.h"
#include "common/base/limits.h"
#include "common/pipeline/builtin_tools.h"

#define TIMEOUT_MS_DEFAULT 120000

struct draft {
    struct tool tool;
    struct command command;
    const struct node *mcp;
    const struct node *url;
};

static int read_parameters(struct loader *loader, const struct node *node, void *slot)
{
    if (node->kind == NODE_MAP && !node->children.count)
        return 0;
    if (read_schema(loader, node, slot) < 0)
        return -1;
    const struct node *type = node_member(node, "type");
    /* Generators put a recursive model behind a $ref, and give a union no type of its own. */
    bool is_composed = node_member(node, "$ref") || node_member(node, "oneOf") ||
                       node_member(node, "anyOf") || node_member(node, "allOf");
    if (type ? g_strcmp0(type->text, "object") == 0 : is_composed)
        return 0;
    return loader_fail(loader, type ? type : node,
                       "parameters must describe an object; write it like {type: object, "
                       "properties: {text: {type: string}}}");
}

enum { FOR_COMMAND = 1 << 0, FOR_STDIO = 1 << 1, FOR_HTTP = 1 << 2 };

#define AT(field) offsetof(struct draft, field)
static const struct map_key tool_keys[] = {
    {"command", read_argv, AT(command.argv), .kinds = FOR_COMMAND, .reads_null = true},
    {"description", read_text, AT(tool.description), .kinds = FOR_COMMAND},
    {"parameters", read_parameters, AT(tool.parameters), .kinds = FOR_COMMAND},
    {"mcp", read_node, AT(mcp), .reads_null = true},
    {"timeout_s", read_seconds, AT(tool.timeout_ms)},
    {"idempotent", read_bool, AT(tool.idempotent)},
    {"parallel", read_bool, AT(tool.parallel)},
    {"env", read_variables, AT(command.env), .kinds = FOR_COMMAND | FOR_STDIO},
    {"sandbox", read_sandbox, AT(command.sandbox), .kinds = FOR_COMMAND | FOR_STDIO,
     .reads_null = true},
    {0},
};

static const struct map_key mcp_keys[] = {
    {"command", read_argv, AT(command.argv), .kinds = FOR_STDIO, .reads_null = true},
    {"env", read_variables, AT(command.env), .kinds = FOR_STDIO},
    {"url", read_node, AT(url), .kinds = FOR_HTTP},
    {"headers_env", read_headers_env, AT(tool.headers_env), .kinds = FOR_HTTP},
    {"reuse", read_bool, AT(tool.reuse)},
    {0},
};

static int check_server_keys(struct loader *loader, const struct node *map,
                             const struct map_key *keys, const struct draft *draft)
{
    EACH (member, map->children) {
        unsigned owners = map_keys_find(keys, member->key)->kinds;
        if (owners && !(owners & (draft->url ? FOR_HTTP : FOR_STDIO)))
            return loader_fail(loader, member,
                               "\"%s\" does not belong here, as \"%s\" is an MCP server with a %s; "
                               "remove it",
                               member->key, draft->tool.name, draft->url ? "url" : "command");
    }
    return 0;
}

static int read_server(struct loader *loader, const struct node *node, struct draft *draft)
{
    draft->tool.kind = TOOL_MCP;
    if (map_keys_read(loader, draft->mcp, mcp_keys, "mcp", draft) < 0)
        return -1;
    if (!draft->url && !node_member(draft->mcp, "command"))
        return loader_fail(loader, draft->mcp, "mcp has no \"command\" or \"url\"; add one in it");
    if (node_member(node, "env") && node_member(draft->mcp, "env"))
        return loader_fail(loader, node_member(node, "env"),
                           "env is both inside mcp and beside it; keep one list");
    if (check_server_keys(loader, draft->mcp, mcp_keys, draft) < 0)
        return -1;
    return check_server_keys(loader, node, tool_keys, draft);
}

bool is_tool_name(const char *name)
{
    return !name[strspn(name, TOOL_NAME_CHARACTERS)] && !strstr(name, SERVER_SEPARATOR);
}

static int check_tool_name(struct loader *loader, const struct node *node)
{
    const char *name = node->key;
    if (check_name(loader, node, "tool", name) < 0)
        return -1;
    if (!is_tool_name(name))
        return loader_fail(loader, node,
                           "%s cannot name a tool; use ASCII letters, digits, - and single _",
                           loader_quote(loader, name));
    if (builtin_tool_find(name))
        return loader_fail(loader, node, "\"%s\" is a built-in tool; give yours another name",
                           name);
    return 0;
}

static struct draft *add_tool(struct loader *loader, const char *name, enum tool_kind kind)
{
    struct draft *draft = loader_new(loader, struct draft, 1);
    draft->tool = (struct tool){.name = name, .kind = kind};
    g_tree_insert(loader->tools, (char *)name, &draft->tool);
    return draft;
}

static int read_tool(struct loader *loader, const struct node *node)
{
    struct draft *draft = add_tool(loader, node->key, TOOL_COMMAND);
    draft->tool.timeout_ms = TIMEOUT_MS_DEFAULT;
    g_autofree char *what = g_strdup_printf("tool \"%s\"", node->key);
    if (map_keys_read(loader, node, tool_keys, what, draft) < 0 ||
        (draft->mcp && read_server(loader, node, draft) < 0))
        return -1;
    if (draft->url)
        return 0;
    if (!draft->command.argv.count)
        return loader_fail(loader, node, "%s has no \"command\" or \"mcp\"; add one", what);
    if (!draft->mcp && !draft->tool.parameters)
        draft->tool.parameters = NO_PARAMETERS;
    draft->command.idempotent = draft->tool.idempotent;
    draft->command.sandbox = sandbox_of_command(draft->command.sandbox);
    draft->tool.command = &draft->command;
    return 0;
}

int tools_read(struct loader *loader, const struct node *tools)
{
    for (const struct builtin_tool *tool = builtin_tools; tool->name; tool++)
        add_tool(loader, tool->name, TOOL_BUILTIN);
    if (!tools)
        return 0;
    if (tools->kind == NODE_LIST)
        return loader_fail(loader, tools,
                           "at the top, tools is a map that defines them; move this list into the "
                           "agent that uses them");
    if (expect_map(loader, tools, "{count: {command: [wc, -w]}}") < 0)
        return -1;
    EACH (node, tools->children)
        if (check_tool_name(loader, node) < 0 || read_tool(loader, node) < 0)
            return -1;
    return 0;
}

static int expand_url(struct loader *loader, struct draft *draft)
{
    if (read_expanded(loader, draft->url, &draft->tool.url) < 0)
        return -1;
    g_autoptr(GUri) uri = parse_url(loader, draft->url, draft->tool.url);
    if (uri && g_uri_get_fragment(uri))
        return loader_fail(loader, draft->url, "url cannot have a # part; remove it");
    return uri ? 0 : -1;
}

int tools_expand_urls(struct loader *loader, const struct node *tools)
{
    if (!tools)
        return 0;
    EACH (node, tools->children) {
        struct draft *draft = g_tree_lookup(loader->tools, node->key);
        if (draft->url && expand_url(loader, draft) < 0)
            return -1;
    }
    return 0;
}

int read_tool_names(struct loader *loader, const struct node *node, void *slot)
{
    if (expect_scalars(loader, node, "[read_file, shell]") < 0)
        return -1;
    if (node->children.count > AGENT_TOOLS_MAX)
        return loader_fail(loader, node, "tools has more than %d names; remove some",
                           AGENT_TOOLS_MAX);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct tool *tools = loader_new(loader, struct tool, node->children.count);
    size_t count = 0;
    EACH (item, node->children) {
        struct tool *tool = loader_find(loader, item, loader->tools, "tool", item->text);
        if (!tool)
            return -1;
        if (!g_hash_table_add(seen, tool))
            return loader_fail(loader, item, "duplicate name \"%s\" in tools; remove one",
                               item->text);
        tools[count++] = *tool;
    }
    *(struct tool_list *)slot = (struct tool_list){tools, count};
    return 0;
}
