#include "actors/tools/toolbox.h"

#include "actors/tools/builtin/builtin.h"
#include "actors/tools/builtin/versions.h"
#include "actors/tools/command_tool.h"
#include "actors/tools/mcp/mcp.h"
#include "actors/tools/sandbox/confine.h"
#include "actors/tools/sandbox/turn_tmp.h"
#include "common/base/each.h"
#include "common/pipeline/builtin_tools.h"
#include "common/pipeline/gate.h"
#include "common/protocol/shape_json.h"
#include "common/schema/schema.h"

struct server {
    struct child_spec spec;
    struct confinement *confinement;
    struct mcp *mcp;
    bool allows_reuse;
};

/* One name that a model can call. */
struct item {
    const struct tool *source;
    struct schema *schema; /* NULL for a server's tool: the server judges its own arguments */
    struct mcp *mcp;
    const struct mcp_tool *remote;
};

struct toolbox {
    const struct agent *agent;
    struct tool_context
        /* The MCP servers point to this copy. It has a wait hook only during a call. */
        tool_context;
    struct secrets *secrets;
    struct arena *arena;
    GPtrArray *servers;
    GMutex servers_in_use;
    GHashTable *items; /* by name */
    struct offered offered;
    struct server_listing listing;
    const struct server_listing *given_listing; /* in place of running servers; or NULL */
    struct file_versions *versions;
    const char *tmp_folder; /* NULL for an agent with no shell */
};

static int add_item(struct toolbox *toolbox, struct tool_offer offer, struct item item,
                    struct error *err)
{
    if (g_hash_table_contains(toolbox->items, offer.name))
        return error_set(err, "two of its tools are called %s; rename one", offer.name);
    if (item.source->kind != TOOL_MCP &&
        !(item.schema = compile_schema_text(offer.parameters, err)))
        return error_set(err, "the parameters of %s: %s", offer.name, err->text);
    g_hash_table_insert(toolbox->items, (char *)offer.name,
                        arena_bytes(toolbox->arena, &item, sizeof item));
    return 0;
}

static int open_server(struct server *server, const struct tool_context *tool_context,
                       const struct tool *tool, struct error *err)
{
    const struct command *command = tool->command;
    if (command &&
        !(server->confinement = confinement_begin(tool_context, command->sandbox, command->argv,
                                                  command->env, &server->spec, err)))
        return error_set(err, "MCP server %s: %s", tool->name, err->text);
    server->mcp = mcp_open(tool_context, tool, command ? &server->spec : NULL, err);
    return server->mcp ? 0 : -1;
}

static void close_server(struct server *server)
{
    mcp_close(server->mcp);
    confinement_end(server->confinement);
}

static int start_server(struct toolbox *toolbox, const struct tool *tool, struct server *server,
                        struct listed_server *listed, struct error *err)
{
    if (open_server(server, &toolbox->tool_context, tool, err) < 0)
        return -1;
    struct mcp_tool_list remotes = mcp_tools(server->mcp);
    struct listed_tool *tools = arena_new(toolbox->arena, struct listed_tool, remotes.count);
    *listed =
        (struct listed_server){tool->name, mcp_instructions(server->mcp, toolbox->arena), {tools}};
    EACH (remote, remotes)
        tools[listed->tools.count++] =
            (struct listed_tool){remote->offered_name, remote->description, remote->parameters};
    return 0;
}

static int add_server(struct toolbox *toolbox, const struct tool *tool, struct error *err)
{
    struct server *server = arena_new(toolbox->arena, struct server, 1);
    server->allows_reuse = tool->reuse;
    g_ptr_array_add(toolbox->servers, server);
    struct listed_server *listed =
        (struct listed_server *)&toolbox->listing.servers.items[toolbox->listing.servers.count++];
    if (toolbox->given_listing)
        *listed = offers_of_server(toolbox->given_listing, tool->name);
    else if (start_server(toolbox, tool, server, listed, err) < 0)
        return -1;
    for (size_t i = 0; i < listed->tools.count; i++) {
        const struct listed_tool *offer = &listed->tools.items[i];
        const struct mcp_tool *remote = server->mcp ? &mcp_tools(server->mcp).items[i] : NULL;
        if (add_item(toolbox,
                     (struct tool_offer){offer->name, offer->description, offer->parameters},
                     (struct item){tool, NULL, server->mcp, remote}, err) < 0)
            return -1;
    }
    return 0;
}

static int add_tool(struct toolbox *toolbox, const struct tool *tool, struct error *err)
{
    struct tool_offer offer;
    if (tool->kind == TOOL_MCP)
        return add_server(toolbox, tool, err);
    if (!offer_of(tool, &offer))
        return error_set(err, "there is no built-in tool called %s", tool->name);
    return add_item(toolbox, offer, (struct item){tool}, err);
}

static struct tool_context copy_tool_context(struct toolbox *toolbox,
                                             struct tool_context tool_context)
{
    const char **paths = arena_new(toolbox->arena, const char *, tool_context.protected.count);
    for (size_t i = 0; i < tool_context.protected.count; i++)
        paths[i] = arena_text(toolbox->arena, tool_context.protected.items[i]);
    tool_context.protected.items = paths;
    tool_context.workspace = arena_text(toolbox->arena, tool_context.workspace);
    tool_context.secrets = toolbox->secrets;
    return tool_context;
}

static struct toolbox *create(const struct agent *agent, const struct tool_context *tool_context,
                              struct texts secret_env, const struct server_listing *listing,
                              struct error *err)
{
    struct toolbox *toolbox = g_new(struct toolbox, 1);
    *toolbox = (struct toolbox){.secrets = secrets_create(secret_env),
                                .arena = arena_create(),
                                .servers = g_ptr_array_new(),
                                .items = g_hash_table_new(g_str_hash, g_str_equal)};
    g_mutex_init(&toolbox->servers_in_use);
    toolbox->agent = COPY(toolbox->arena, agent, agent);
    toolbox->given_listing = listing;
    toolbox->listing.servers.items =
        arena_new(toolbox->arena, struct listed_server, agent->tools.count);
    toolbox->tool_context = copy_tool_context(toolbox, *tool_context);
    EACH (tool, toolbox->agent->tools) {
        if (add_tool(toolbox, tool, err) < 0) {
            toolbox_close(toolbox);
            return NULL;
        }
    }
    toolbox->offered = offers_for(toolbox->agent, &toolbox->listing, toolbox->arena);
    toolbox->tool_context.wait_hook = NULL;
    return toolbox;
}

struct toolbox *toolbox_open(const struct agent *agent, const struct tool_context *tool_context,
                             struct texts secret_env, struct error *err)
{
    return create(agent, tool_context, secret_env, NULL, err);
}

struct toolbox *toolbox_open_listed(const struct agent *agent, const struct server_listing *listing,
                                    struct error *err)
{
    return create(agent, &(struct tool_context){0}, (struct texts){0}, listing, err);
}

void toolbox_close(struct toolbox *toolbox)
{
    if (!toolbox)
        return;
    EACH_VALUE (struct item, item, toolbox->items)
        schema_destroy(item->schema);
    EACH_IN (struct server, server, toolbox->servers)
        close_server(server);
    g_mutex_clear(&toolbox->servers_in_use);
    g_hash_table_unref(toolbox->items);
    g_ptr_array_unref(toolbox->servers);
    file_versions_destroy(toolbox->versions);
    secrets_destroy(toolbox->secrets);
    arena_destroy(toolbox->arena);
    g_free(toolbox);
}

void toolbox_end_turn(struct toolbox *toolbox)
{
    if (toolbox->tmp_folder)
        turn_tmp_remove(toolbox->tmp_folder);
}

void toolbox_begin_turn(struct toolbox *toolbox, const char *run, int64_t turn)
{
    const char *state_directory = toolbox->tool_context.state_directory;
    if (state_directory && g_hash_table_contains(toolbox->items, "shell"))
        toolbox->tmp_folder = turn_tmp_path(state_directory, run, turn, toolbox->arena);
    file_versions_destroy(toolbox->versions);
    toolbox->versions = file_versions_create();
}

bool toolbox_has_servers(const struct toolbox *toolbox)
{
    return toolbox->servers->len > 0;
}

bool toolbox_has_state(const struct toolbox *toolbox)
{
    EACH_IN (const struct server, server, toolbox->servers)
        if (server->mcp && mcp_has_state(server->mcp))
            return true;
    return false;
}

bool toolbox_allows_reuse(const struct toolbox *toolbox)
{
    EACH_IN (const struct server, server, toolbox->servers)
        if (server->mcp && (mcp_has_missed_call(server->mcp) ||
                            (mcp_has_state(server->mcp) && !server->allows_reuse)))
            return false;
    return true;
}

const struct server_listing *toolbox_listing(const struct toolbox *toolbox)
{
    return &toolbox->listing;
}

struct offered toolbox_offered(const struct toolbox *toolbox)
{
    return toolbox->offered;
}

static int fail_unknown(const struct toolbox *toolbox, const char *name, struct error *err)
{
    g_autoptr(GString) names = g_string_new(NULL);
    struct tool_offer_list offers = toolbox->offered.tools;
    EACH (offer, offers)
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", offer->name);
    return error_set(err, "unknown tool \"%.100s\". You have %s.", name,
                     names->len ? names->str : "no tools");
}

json_t *toolbox_check(const struct toolbox *toolbox, const struct action *action, struct error *err)
{
    const struct item *item = g_hash_table_lookup(toolbox->items, action->tool);
    if (!item) {
        fail_unknown(toolbox, action->tool, err);
        return NULL;
    }
    return parse_arguments(action->arguments, item->schema, err);
}

void toolbox_validate_action(const struct toolbox *toolbox, struct action *action,
                             struct arena *arena)
{
    const struct item *item = g_hash_table_lookup(toolbox->items, action->tool);
    struct error err;
    g_autoptr(json_t) arguments = toolbox_check(toolbox, action, &err);
    action->source = item ? item->source->name : NULL;
    action->fault = arguments ? NULL : arena_text(arena, err.text);
}

/* A session carries one call at a time, so a call that overlaps another opens one for itself. */
static struct tool_result call_server(struct toolbox *toolbox,
                                      const struct tool_context *tool_context,
                                      const struct item *item, const json_t *arguments,
                                      struct arena *arena)
{
    struct tool_result result;
    if (g_mutex_trylock(&toolbox->servers_in_use)) {
        toolbox->tool_context.wait_hook = tool_context->wait_hook;
        toolbox->tool_context.asker = tool_context->asker;
        toolbox->tool_context.deadline_ms = tool_context->deadline_ms;
        result = mcp_call(item->mcp, item->remote, arguments, arena);
        toolbox->tool_context.wait_hook = NULL;
        toolbox->tool_context.asker = NULL;
        g_mutex_unlock(&toolbox->servers_in_use);
        return result;
    }
    struct server own = {0};
    struct error err;
    result = open_server(&own, tool_context, item->source, &err) < 0
                 ? (struct tool_result){TOOL_FAILED, arena_text(arena, err.text)}
                 : mcp_call(own.mcp, item->remote, arguments, arena);
    close_server(&own);
    return result;
}

static struct tool_result dispatch(struct toolbox *toolbox, const struct tool_context *tool_context,
                                   const struct action *action, struct arena *arena)
{
    static const struct sandbox usual_sandbox = {0};
    const struct item *item = g_hash_table_lookup(toolbox->items, action->tool);
    struct error err;
    g_autoptr(json_t) arguments = toolbox_check(toolbox, action, &err);
    if (!arguments)
        return (struct tool_result){TOOL_FAILED, arena_text(arena, err.text)};
    if (item->mcp)
        return call_server(toolbox, tool_context, item, arguments, arena);
    if (item->source->kind == TOOL_COMMAND)
        return command_tool_run(tool_context, item->source, action->arguments, arena);
    const struct sandbox *sandbox = toolbox->agent->sandbox;
    struct tool_context with_tmp = *tool_context;
    with_tmp.tmp_folder = toolbox->tmp_folder;
    return builtin_find(action->tool)
        ->run(&with_tmp, sandbox ? sandbox : &usual_sandbox, arguments, arena);
}

struct tool_result toolbox_run(struct toolbox *toolbox, const struct tool_context *tool_context,
                               const struct action *action, struct arena *arena)
{
    struct tool_context with_versions = *tool_context;
    with_versions.versions = toolbox->versions;
    struct tool_result result = dispatch(toolbox, &with_versions, action, arena);
    if (!tool_name_has_trait(action->tool, TOOL_TAKES_PATH))
        file_versions_note_command(toolbox->versions);
    return result;
}
