#include "actors/loader/script_file.h"

#include <string.h>

#include "actors/loader/inline_schema.h"
#include "actors/loader/named_file.h"
#include "common/base/json.h"
#include "common/pipeline/pipeline.h"

#define PREFIX "script/"
#define REPLY_EXAMPLE "{calls: [{tool: read_file, arguments: {path: a.txt}}]}"

/* Its requests are built like any other's, so that they can be shown and compared. */
static const struct provider script_provider = {"script", API_OPENAI_CHAT, "script://replies",
                                                .idle_timeout_ms = 1};

/* What a model points to until script_fill_agent has chosen its replies. */
struct script_file {
    struct script no_replies;
    struct source source;
    const struct node *agents;
};

bool script_is_named_by(const struct loader *loader, const char *reference)
{
    return g_str_has_prefix(reference, PREFIX) &&
           !g_tree_lookup(loader->providers, script_provider.name);
}

static struct script_file *read_file(struct loader *loader, const struct node *node,
                                     const char *path)
{
    /* A path that was typed with --model starts from the current directory. */
    bool is_typed = loader->options->model && !node->line;
    const struct source *source = named_file_read(
        loader, &loader->source, node,
        is_typed ? arena_adopt(loader->source.arena, g_canonicalize_filename(path, NULL)) : path);
    struct script_file *file = loader_new(loader, struct script_file, 1);
    if (!source || !(file->agents = tree_parse(source)))
        return NULL;
    file->source = *source;
    if (file->agents->kind == NODE_MAP)
        return file;
    source_fail(source, file->agents->line,
                "a script maps each agent's name to its replies; write it like writer: [A draft.]");
    return NULL;
}

int script_resolve(struct loader *loader, const struct node *node, const char *reference,
                   struct model *model)
{
    const char *path = reference + strlen(PREFIX);
    struct script_file *file = g_tree_lookup(loader->scripts, path);
    if (!file && !(file = read_file(loader, node, path)))
        return -1;
    g_tree_insert(loader->scripts, arena_text(loader->source.arena, path), file);
    model->provider = &script_provider;
    /* The folder is left out, so that a request is the same on every machine. */
    model->name = arena_adopt(loader->source.arena, g_path_get_basename(path));
    model->script = &file->no_replies;
    return 0;
}

static const struct map_key call_keys[] = {
    {"tool", read_text, offsetof(struct scripted_call, tool), .is_required = true},
    {"arguments", read_json, offsetof(struct scripted_call, arguments)},
    {0},
};

static int read_calls(struct loader *loader, const struct node *node, void *slot)
{
    if (node->kind != NODE_LIST)
        return loader_fail(loader, node, "calls must be a list; write it like " REPLY_EXAMPLE);
    struct scripted_call *calls = loader_new(loader, struct scripted_call, node->children.count);
    for (size_t i = 0; i < node->children.count; i++) {
        calls[i].arguments = "{}";
        if (map_keys_read(loader, &node->children.items[i], call_keys, "a call", &calls[i]) < 0)
            return -1;
    }
    *(struct scripted_call_list *)slot = (struct scripted_call_list){calls, node->children.count};
    return 0;
}

static const struct map_key reply_keys[] = {
    {"text", read_text, offsetof(struct scripted_reply, text)},
    {"data", read_json, offsetof(struct scripted_reply, text)},
    {"calls", read_calls, offsetof(struct scripted_reply, calls)},
    {0},
};

static int read_reply(struct loader *loader, const struct node *node, struct scripted_reply *reply)
{
    reply->text = node->kind == NODE_SCALAR ? node->text : "";
    if (node->kind == NODE_SCALAR)
        return 0;
    if (node->kind == NODE_LIST)
        return loader_fail(loader, node, "a reply is text, or a map like " REPLY_EXAMPLE);
    if (node_member(node, "text") && node_member(node, "data"))
        return loader_fail(loader, node, "a reply has both text and data; keep one");
    return map_keys_read(loader, node, reply_keys, "a reply", reply);
}

/* With schema reasoning, a model states its calls and its answer in one JSON object. */
static struct scripted_reply as_step_object(struct scripted_reply reply, struct arena *arena)
{
    json_t *actions = json_array();
    EACH (call, reply.calls)
        json_array_append_new(actions,
                              json_pack("{ss so}", "tool", call->tool, "arguments",
                                        json_read(call->arguments, JSON_DECODE_ANY, NULL)));
    g_autoptr(json_t) step =
        json_pack("{ss s[] so sb ss}", "situation", "", "task", "actions", actions, "completed",
                  !reply.calls.count, "answer", reply.text);
    return (struct scripted_reply){arena_adopt(arena, json_write(step, JSON_COMPACT))};
}

static int fill_model(struct loader *loader, const struct agent *agent, struct model *model)
{
    const struct script_file *file = (const struct script_file *)model->script;
    const struct node *own = node_member(file->agents, agent->name);
    if (!own || node_is_null(own))
        return 0;
    /* So that errors point into the script. */
    struct loader reader = *loader;
    reader.source = file->source;
    struct node_list nodes = own->kind == NODE_LIST ? own->children : (struct node_list){own, 1};
    struct scripted_reply *replies = loader_new(loader, struct scripted_reply, nodes.count);
    for (size_t i = 0; i < nodes.count; i++) {
        if (read_reply(&reader, &nodes.items[i], &replies[i]) < 0)
            return -1;
        if (agent->reasoning == REASONING_SCHEMA)
            replies[i] = as_step_object(replies[i], loader->source.arena);
    }
    struct script *script = loader_new(loader, struct script, 1);
    script->replies = (struct scripted_reply_list){replies, nodes.count};
    model->script = script;
    return 0;
}

int script_fill_agent(struct loader *loader, struct agent *agent)
{
    const struct model *model;
    for (size_t i = 0; (model = agent_model(agent, i)); i++)
        if (model->script && fill_model(loader, agent, (struct model *)model) < 0)
            return -1;
    return 0;
}
