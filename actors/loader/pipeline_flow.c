#include "actors/loader/pipeline_flow.h"

#include "actors/loader/step_tree.h"
#include "actors/loader/templates.h"
#include "common/pipeline/inputs.h"

#define EXAMPLE "[writer, critic]"

static int read_outputs(struct steps_reading *flow, const struct node *list, enum output_kind kind)
{
    struct loader *loader = flow->loader;
    if (!list)
        return 0;
    if (expect_scalars(loader, list, EXAMPLE) < 0)
        return -1;
    EACH (item, list->children) {
        if (!loader_find(loader, item, loader->agents, "agent", item->text))
            return -1;
        enum output_kind *yields = g_hash_table_lookup(flow->used, item->text);
        if (!yields)
            return loader_fail(loader, item, "\"%s\" is in %s but not in steps; add it to steps",
                               item->text, list->key);
        if (*yields == kind)
            return loader_fail(loader, item, "duplicate name \"%s\" in %s; remove one", item->text,
                               list->key);
        if (*yields)
            return loader_fail(loader, item,
                               "\"%s\" is in both output_from and intermediate_output_from; keep "
                               "it in one",
                               item->text);
        *yields = kind;
    }
    return 0;
}

static void mark_yields(const struct steps_reading *flow, struct step *step)
{
    if (step->kind == STEP_AGENT)
        step->yields = *(enum output_kind *)g_hash_table_lookup(flow->used, step->agent);
    EACH (child, step->steps)
        mark_yields(flow, (struct step *)child);
}

static void mark_last(struct step *step)
{
    if (step->kind == STEP_AGENT)
        step->yields = OUTPUT_FINAL;
    EACH (child, step->steps)
        if (step->kind != STEP_SEQUENCE || child == &step->steps.items[step->steps.count - 1])
            mark_last((struct step *)child);
}

static struct agent_list used_agents(const struct steps_reading *flow, const struct node *agents)
{
    struct agent *used = loader_new(flow->loader, struct agent, g_hash_table_size(flow->used));
    size_t count = 0;
    EACH (node, agents->children)
        if (g_hash_table_contains(flow->used, node->key))
            used[count++] = *(struct agent *)g_tree_lookup(flow->loader->agents, node->key);
    return (struct agent_list){used, count};
}

static const struct agent *choose_chat_agent(struct loader *loader, const struct node *agents)
{
    static const struct node outside_the_file = {0};
    if (loader->options->agent)
        return loader_find(loader, &outside_the_file, loader->agents, "agent",
                           loader->options->agent);
    g_autoptr(GString) names = g_string_new(NULL);
    const struct agent *chat_agent = NULL;
    size_t count = 0;
    EACH (node, agents->children) {
        const struct agent *agent = g_tree_lookup(loader->agents, node->key);
        if (!agent->command || agent->claude_code) {
            g_string_append_printf(names, "%s%s", count++ ? ", " : "", agent->name);
            chat_agent = agent;
        }
    }
    if (count == 1)
        return chat_agent;
    if (count)
        source_fail(&loader->source, 0, "it has several agents; choose one with --agent: %s",
                    names->str);
    else
        source_fail(&loader->source, 0, "it has only commands, and a conversation needs an agent");
    return NULL;
}

static int read_conversation(struct loader *loader, const struct node *agents,
                             struct pipeline *pipeline)
{
    struct agent *chat_agent = (struct agent *)choose_chat_agent(loader, agents);
    if (!chat_agent || templates_check_conversation(loader, chat_agent->name) < 0)
        return -1;
    struct step *root = loader_new(loader, struct step, 1);
    *root = (struct step){.kind = STEP_AGENT, .agent = chat_agent->name};
    pipeline->flow = root;
    inputs_fit_conversation(pipeline, chat_agent, loader->source.arena);
    pipeline->agents = (struct agent_list){chat_agent, 1};
    return 0;
}

int flow_read(struct loader *loader, const struct flow_nodes *nodes, struct pipeline *pipeline)
{
    if (loader->options->for_conversation)
        return read_conversation(loader, nodes->agents, pipeline);
    g_autoptr(GHashTable) used = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    struct steps_reading flow = {loader, used};
    struct step *root = loader_new(loader, struct step, 1);
    if ((nodes->steps ? steps_read(&flow, nodes->steps, root)
                      : steps_of_agents(&flow, nodes->agents, root)) < 0 ||
        read_outputs(&flow, nodes->output_from, OUTPUT_FINAL) < 0 ||
        read_outputs(&flow, nodes->intermediate_output_from, OUTPUT_INTERMEDIATE) < 0)
        return -1;
    if (nodes->output_from || nodes->intermediate_output_from)
        mark_yields(&flow, root);
    else
        mark_last(root);
    pipeline->flow = root;
    pipeline->agents = used_agents(&flow, nodes->agents);
    return 0;
}
