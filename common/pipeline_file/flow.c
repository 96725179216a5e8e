#include "common/pipeline_file/flow.h"

#include "common/limits.h"
#include "common/pipeline_file/keys.h"

#define EXAMPLE "[writer, critic]"

struct flow {
    struct loader *loader;
    GHashTable
        *used; /* the name of each agent in the steps, to the enum output_kind that it yields */
};

static int read_step(struct flow *flow, const struct node *node, const char *name,
                     struct step *step)
{
    struct loader *loader = flow->loader;
    if (!loader_find(loader, node, loader->agents, "agent", name))
        return -1;
    g_hash_table_insert(flow->used, (char *)name, g_new0(enum output_kind, 1));
    if (g_hash_table_size(flow->used) > PIPELINE_AGENTS_MAX)
        return loader_fail(loader, node, "the pipeline has more than %d participants; split it",
                           PIPELINE_AGENTS_MAX);
    *step = (struct step){.kind = STEP_AGENT, .agent = name};
    return 0;
}

/* `node` is a list of names, or the map of agents, whose keys are the default order. */
static int read_sequence(struct flow *flow, const struct node *node, struct step *sequence)
{
    struct loader *loader = flow->loader;
    if (!node->children.count)
        return loader_fail(loader, node, "%s has no participants; add one", node->key);
    struct step *steps = loader_new(loader, struct step, node->children.count);
    for (size_t i = 0; i < node->children.count; i++) {
        const struct node *item = &node->children.items[i];
        const char *name = node->kind == NODE_MAP ? item->key : item->text;
        if (read_step(flow, item, name, &steps[i]) < 0)
            return -1;
        if (i > 0 && g_strcmp0(steps[i - 1].agent, name) == 0)
            return loader_fail(loader, item,
                               "duplicate step \"%s\": it would answer its own reply; remove one, "
                               "or put another step between them",
                               name);
    }
    *sequence = (struct step){.kind = STEP_SEQUENCE, .steps = {steps, node->children.count}};
    return 0;
}

static int read_outputs(struct flow *flow, const struct node *list, enum output_kind kind)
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

static void mark_yields(const struct flow *flow, struct step *step)
{
    if (step->kind == STEP_AGENT)
        step->yields = *(enum output_kind *)g_hash_table_lookup(flow->used, step->agent);
    EACH (child, step->steps)
        mark_yields(flow, (struct step *)child);
}

static void mark_last(struct step *step)
{
    if (step->kind == STEP_SEQUENCE)
        mark_last((struct step *)&step->steps.items[step->steps.count - 1]);
    else
        step->yields = OUTPUT_FINAL;
}

static struct agent_list used_agents(const struct flow *flow, const struct node *agents)
{
    struct agent *used = loader_new(flow->loader, struct agent, g_hash_table_size(flow->used));
    size_t count = 0;
    EACH (node, agents->children)
        if (g_hash_table_contains(flow->used, node->key))
            used[count++] = *(struct agent *)g_tree_lookup(flow->loader->agents, node->key);
    return (struct agent_list){used, count};
}

static const struct agent *choose_speaker(struct loader *loader, const struct node *agents)
{
    static const struct node outside_the_file = {0};
    if (loader->options->agent)
        return loader_find(loader, &outside_the_file, loader->agents, "agent",
                           loader->options->agent);
    g_autoptr(GString) names = g_string_new(NULL);
    const struct agent *speaker = NULL;
    size_t count = 0;
    EACH (node, agents->children) {
        const struct agent *agent = g_tree_lookup(loader->agents, node->key);
        if (agent->model || agent->claude_code) {
            g_string_append_printf(names, "%s%s", count++ ? ", " : "", agent->name);
            speaker = agent;
        }
    }
    if (count == 1)
        return speaker;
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
    const struct agent *speaker = choose_speaker(loader, agents);
    if (!speaker)
        return -1;
    struct step *root = loader_new(loader, struct step, 1);
    *root = (struct step){.kind = STEP_AGENT, .agent = speaker->name};
    pipeline->flow = root;
    pipeline->agents = (struct agent_list){speaker, 1};
    return 0;
}

int flow_read(struct loader *loader, const struct flow_nodes *nodes, struct pipeline *pipeline)
{
    if (loader->options->for_conversation)
        return read_conversation(loader, nodes->agents, pipeline);
    g_autoptr(GHashTable) used = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    struct flow flow = {loader, used};
    struct step *root = loader_new(loader, struct step, 1);
    if (nodes->steps && expect_scalars(loader, nodes->steps, EXAMPLE) < 0)
        return -1;
    if (read_sequence(&flow, nodes->steps ? nodes->steps : nodes->agents, root) < 0 ||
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
