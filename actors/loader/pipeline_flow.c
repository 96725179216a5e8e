#include "actors/loader/pipeline_flow.h"

#include "actors/loader/step_tree.h"
#include "actors/loader/templates.h"
#include "common/base/each.h"
#include "common/pipeline/composition.h"
#include "common/pipeline/conversation.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/pipeline.h"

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

/* The members of `agents` that do not just work for another. Where several can only be reached from
 * each other, as when they hand back and forth, that is the first of them in the file. */
static struct node_list leading_agents(struct loader *loader, const struct node *agents)
{
    g_autoptr(GHashTable) reached = g_hash_table_new(g_str_hash, g_str_equal);
    struct node *leaders = loader_new(loader, struct node, agents->children.count);
    size_t count = 0;
    EACH (node, agents->children)
        if (!g_hash_table_contains(reached, node->key)) {
            leaders[count++] = *node;
            composition_reach(&loader->everyone, g_tree_lookup(loader->agents, node->key),
                              REACH_ALL, reached);
        }
    /* None of these is reached from an earlier one, but it may be from a later one. */
    g_hash_table_remove_all(reached);
    size_t first = count;
    for (size_t i = count; i-- > 0;)
        if (!g_hash_table_contains(reached, leaders[i].key)) {
            composition_reach(&loader->everyone, g_tree_lookup(loader->agents, leaders[i].key),
                              REACH_ALL, reached);
            leaders[--first] = leaders[i];
        }
    return (struct node_list){leaders + first, count - first};
}

static struct agent_list used_agents(struct loader *loader, const struct step *flow,
                                     const GPtrArray *appliers)
{
    g_autoptr(GHashTable) reached = g_hash_table_new(g_str_hash, g_str_equal);
    composition_reach_steps(&loader->everyone, flow, REACH_ALL, reached);
    struct agent *used =
        loader_new(loader, struct agent, g_hash_table_size(reached) + appliers->len);
    size_t count = 0;
    EACH (agent, loader->everyone.agents)
        if (g_hash_table_contains(reached, agent->name))
            used[count++] = *agent;
    EACH_IN (const struct agent, applier, appliers)
        used[count++] = *applier;
    return (struct agent_list){used, count};
}

static int check_delegates(struct loader *loader, const struct pipeline *pipeline)
{
    g_autoptr(GHashTable) delegates = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (agent, pipeline->agents)
        EACH (tool, agent->tools)
            if (tool->kind == TOOL_DELEGATE)
                composition_reach(pipeline, pipeline_agent(pipeline, tool->target), REACH_RECEIVERS,
                                  delegates);
    EACH (agent, pipeline->agents)
        if (g_hash_table_contains(delegates, agent->name) &&
            templates_check_delegate(loader, agent->name) < 0)
            return -1;
    return 0;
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
    struct node_list leaders = leading_agents(loader, agents);
    EACH (node, leaders) {
        const struct agent *agent = g_tree_lookup(loader->agents, node->key);
        if (kind_of(agent)->can_converse) {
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
        source_fail(&loader->source, 0, "it has only commands%s, and a conversation needs an agent",
                    g_tree_nnodes(loader->members) ? " and pipelines" : "");
    return NULL;
}

static int read_conversation(struct loader *loader, const struct node *agents,
                             struct pipeline *pipeline)
{
    const struct agent *chat_agent = choose_chat_agent(loader, agents);
    if (!chat_agent)
        return -1;
    if (chat_agent->pipeline)
        return source_fail(&loader->source, 0,
                           "\"%s\" is a pipeline, and a conversation needs an agent",
                           chat_agent->name);
    pipeline->agents = loader->everyone.agents;
    conversation_fit(pipeline, chat_agent, loader->source.arena);
    g_autoptr(GHashTable) speakers =
        composition_reached(pipeline, chat_agent->name, REACH_RECEIVERS);
    EACH (agent, pipeline->agents)
        if (g_hash_table_contains(speakers, agent->name) &&
            templates_check_conversation(loader, agent->name) < 0)
            return -1;
    return check_delegates(loader, pipeline);
}

int flow_read(struct loader *loader, const struct flow_nodes *nodes, struct pipeline *pipeline)
{
    if (loader->options->for_conversation && !loader->outer)
        return read_conversation(loader, nodes->agents, pipeline);
    g_autoptr(GHashTable) used = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GPtrArray) isolated_steps = g_ptr_array_new();
    g_autoptr(GPtrArray) appliers = g_ptr_array_new();
    struct steps_reading flow = {loader, used, .isolated_steps = isolated_steps,
                                 .appliers = appliers};
    struct step *root = loader_new(loader, struct step, 1);
    if ((nodes->steps ? steps_read(&flow, nodes->steps, root)
                      : steps_of_agents(&flow, leading_agents(loader, nodes->agents), root)) < 0 ||
        read_outputs(&flow, nodes->output_from, OUTPUT_FINAL) < 0 ||
        read_outputs(&flow, nodes->intermediate_output_from, OUTPUT_INTERMEDIATE) < 0)
        return -1;
    if (nodes->output_from || nodes->intermediate_output_from)
        mark_yields(&flow, root);
    else
        mark_last(root);
    pipeline->flow = root;
    pipeline->agents = used_agents(loader, root, appliers);
    return check_delegates(loader, pipeline);
}
