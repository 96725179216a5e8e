#include "actors/loader/targets.h"

#include <string.h>

#include "actors/loader/sub_pipelines.h"
#include "actors/loader/templates.h"
#include "actors/loader/tool_definitions.h"
#include "common/base/limits.h"
#include "common/pipeline/builtin_tools.h"
#include "common/pipeline/composition.h"
#include "common/pipeline/kinds.h"
#include "common/schema/nest.h"

#define HANDOFF_PREFIX "transfer_to_"
#define TASK_DESCRIPTION                                                                           \
    "What to do. It sees nothing else of your conversation, so include all that it needs."

static int check_tool_name(struct loader *loader, const struct node *item, const char *name,
                           struct tool_list earlier)
{
    const char *quoted = loader_quote(loader, item->text);
    if (!is_tool_name(name) || strlen(name) > NAME_BYTES_MAX)
        return loader_fail(loader, item,
                           "%s is offered to a model as a tool, so its name must be up to %zu "
                           "ASCII letters, digits, - and single _; rename it",
                           quoted, NAME_BYTES_MAX - (strlen(name) - strlen(item->text)));
    if (builtin_tool_find(name))
        return loader_fail(loader, item, "%s is also a built-in tool; rename the agent", quoted);
    EACH (tool, earlier)
        if (g_str_equal(tool->name, name))
            return loader_fail(loader, item, "this agent already has a tool named \"%s\"; %s", name,
                               g_strcmp0(tool->target, item->text) == 0 ? "list it once"
                                                                        : "rename one");
    return 0;
}

int targets_read(struct loader *loader, const struct node *list, enum tool_kind kind,
                 struct agent *agent)
{
    if (!list)
        return 0;
    if (expect_scalars(loader, list, kind == TOOL_HANDOFF ? "[billing]" : "[researcher]") < 0)
        return -1;
    const struct node *agents = node_member(loader->root, "agents");
    if (loader_check_count(loader, agents, agents->children.count) < 0)
        return -1;
    size_t total = agent->tools.count + list->children.count;
    if (total > AGENT_TOOLS_MAX)
        return loader_fail(loader, list,
                           "\"%s\" has more than %d tools, delegates and handoffs; remove some",
                           agent->name, AGENT_TOOLS_MAX);
    struct tool *tools = loader_new(loader, struct tool, total);
    for (size_t i = 0; i < agent->tools.count; i++)
        tools[i] = agent->tools.items[i];
    agent->tools.items = tools;
    EACH (item, list->children) {
        const char *name = arena_printf(loader->source.arena, "%s%s",
                                        kind == TOOL_HANDOFF ? HANDOFF_PREFIX : "", item->text);
        if (!node_member(agents, item->text))
            return loader_fail_unknown_agent(loader, item);
        if (check_tool_name(loader, item, name, agent->tools) < 0)
            return -1;
        tools[agent->tools.count++] = (struct tool){name, kind, .target = item->text};
    }
    return 0;
}

static int add_input(struct loader *loader, const struct node *list, const struct agent *target,
                     const struct input *input, json_t *parameters)
{
    if (input->is_file && input->default_value)
        return 0;
    if (input->is_file)
        return loader_fail(loader, list,
                           "a model cannot give \"%s\" its file input \"%s\"; set that in its "
                           "\"with\"",
                           target->name, input->name);
    g_autofree char *location = g_strconcat("#/properties/", input->name, NULL);
    json_object_set_new(json_object_get(parameters, "properties"), input->name,
                        schema_nested(input->schema, location));
    if (!input->default_value)
        json_array_append_new(json_object_get(parameters, "required"), json_string(input->name));
    return 0;
}

/* A pipeline is asked for a task only if it would use one. */
static bool takes_task(struct loader *loader, const struct agent *target, bool takes_inputs)
{
    if (!target->pipeline || templates_use_task(loader, target->name))
        return true;
    return !takes_inputs && !target->pipeline->task && !target->prompt;
}

static int describe_parameters(struct loader *loader, const struct node *list,
                               const struct agent *target, struct tool *tool)
{
    g_autoptr(json_t) parameters = json_pack("{ss s{} s[] sb}", "type", "object", "properties",
                                             "required", "additionalProperties", false);
    json_t *properties = json_object_get(parameters, "properties");
    if (target->pipeline)
        EACH (input, target->pipeline->inputs)
            if (!sub_pipeline_sets(loader, target, input) &&
                add_input(loader, list, target, input, parameters) < 0)
                return -1;
    if (takes_task(loader, target, json_object_size(properties) > 0) &&
        !json_object_get(properties, "task")) {
        json_object_set_new(
            properties, "task",
            json_pack("{ss ss}", "type", "string", "description", TASK_DESCRIPTION));
        json_array_append_new(json_object_get(parameters, "required"), json_string("task"));
    }
    tool->parameters = arena_adopt(loader->source.arena, json_write(parameters, JSON_COMPACT));
    return 0;
}

/* NULL if neither the participant nor its own file has one. */
static const char *description_of(struct loader *loader, const char *name)
{
    const struct node *own = loader_agent_key(loader, name, "description");
    const struct pipeline *file = g_tree_lookup(loader->members, name);
    return own ? own->text : file ? file->description : NULL;
}

static int describe(struct loader *loader, const struct node *owner, struct tool *tool)
{
    struct arena *arena = loader->source.arena;
    const struct agent *target = g_tree_lookup(loader->agents, tool->target);
    const char *written = description_of(loader, target->name);
    if (tool->kind == TOOL_HANDOFF) {
        tool->description =
            arena_printf(arena, "Hands the conversation over to %s, who answers in your place.%s%s",
                         target->name, written ? " About them: " : "", written ? written : "");
        tool->parameters = NO_PARAMETERS;
        /* The call only records a choice. */
        tool->idempotent = true;
        return 0;
    }
    tool->description =
        written ? written
                : arena_printf(arena, "Gives a task to %s, and returns its reply.", target->name);
    tool->idempotent = kind_of(target)->records_replies;
    return describe_parameters(loader, node_member(owner, "delegates"), target, tool);
}

int targets_describe(struct loader *loader)
{
    size_t bytes = 0;
    EACH (node, node_member(loader->root, "agents")->children) {
        const struct agent *agent = g_tree_lookup(loader->agents, node->key);
        EACH (tool, agent->tools)
            if (tool->target &&
                (describe(loader, node, (struct tool *)tool) < 0 ||
                 loader_check_size(loader, node, bytes += shape_packed_size(tool_shape(), tool)) <
                     0))
                return -1;
    }
    return 0;
}

int targets_check(struct loader *loader)
{
    const struct agent *culprit = NULL;
    struct error why;
    if (composition_check(&loader->everyone, &culprit, &why) == 0)
        return 0;
    /* A sub-pipeline's participants have passed this check in their own file. */
    const struct node *node = node_member(node_member(loader->root, "agents"), culprit->name);
    const struct node *delegates = node_member(node, "delegates");
    const struct node *handoffs = node_member(node, "handoffs");
    if (!delegates != !handoffs)
        node = delegates ? delegates : handoffs;
    return loader_fail(loader, node, "%s", why.text);
}
