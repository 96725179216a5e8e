#include "actors/loader/budget_approve_notify.h"

#include "actors/loader/argv.h"
#include "actors/loader/nearest.h"
#include "actors/loader/sub_pipelines.h"
#include "common/pipeline/pipeline.h"
#include "common/protocol/record.h"

#define NOTIFY_TIMEOUT_MS 60000

static int read_budget_name(struct loader *loader, const struct node *node, void *slot)
{
    struct error why;
    if (read_text(loader, node, slot) < 0)
        return -1;
    return budget_check_name(node->text, &why) < 0 ? loader_fail(loader, node, "%s", why.text) : 0;
}

/* A null is an error here: an amount that was left out by mistake must not mean no ceiling. */
static const struct map_key budget_keys[] = {
    {"max_usd", read_usd, offsetof(struct pipeline_budget, max_nanousd), .reads_null = true},
    {"warn_usd", read_usd, offsetof(struct pipeline_budget, warn_nanousd)},
    {"shared", read_budget_name, offsetof(struct pipeline_budget, shared)},
    {0},
};

int read_budget(struct loader *loader, const struct node *node, void *slot)
{
    struct pipeline_budget *budget = loader_new(loader, struct pipeline_budget, 1);
    *(const struct pipeline_budget **)slot = budget;
    if (node->kind == NODE_SCALAR)
        return read_usd(loader, node, &budget->max_nanousd);
    if (map_keys_read(loader, node, budget_keys, "budget", budget) < 0)
        return -1;
    if (!budget->max_nanousd.known && !budget->warn_nanousd.known && !budget->shared)
        return loader_fail(loader, node, "budget sets nothing; give it max_usd or shared");
    if (budget->max_nanousd.known && budget->warn_nanousd.value > budget->max_nanousd.value)
        return loader_fail(loader, node, "warn_usd is above max_usd, so it could never be reached");
    return 0;
}

static bool is_notifiable(enum record_type type)
{
    return type != RECORD_NOTIFIED && type != RECORD_BACKGROUND_LEASED;
}

static int check_event(struct loader *loader, const struct node *item)
{
    struct nearest nearest = {.word = item->text};
    for (enum record_type type = RECORD_NONE + 1; type < RECORD_TYPE_COUNT; type++) {
        if (!is_notifiable(type))
            continue;
        if (g_str_equal(record_type_names[type], item->text))
            return 0;
        nearest_offer(&nearest, record_type_names[type]);
    }
    return loader_fail(loader, item, "there is no event %s; %s", loader_quote(loader, item->text),
                       nearest_advice(&nearest, loader->source.arena));
}

static int read_events(struct loader *loader, const struct node *node, void *slot)
{
    if (expect_scalars(loader, node, "[approval_requested, run_finished]") < 0)
        return -1;
    const char **types = loader_new(loader, const char *, node->children.count);
    for (size_t i = 0; i < node->children.count; i++) {
        if (check_event(loader, &node->children.items[i]) < 0)
            return -1;
        types[i] = node->children.items[i].text;
    }
    *(struct texts *)slot = (struct texts){types, node->children.count};
    return 0;
}

struct notify_draft {
    struct notify notify;
    struct agent agent;
    struct command command;
};

#define AT(field) offsetof(struct notify_draft, field)
static const struct map_key notify_keys[] = {
    {"events", read_events, AT(notify.events)},
    {"command", read_argv, AT(command.argv), .is_required = true},
    {"env", read_variables, AT(command.env)},
    {"timeout_s", read_seconds, AT(agent.timeout_ms)},
    {0},
};

int read_notify(struct loader *loader, const struct node *node, void *slot)
{
    static const char *const usual[] = {"approval_requested", "run_paused", "run_finished"};
    struct notify_draft *draft = loader_new(loader, struct notify_draft, 1);
    draft->notify = (struct notify){{usual, G_N_ELEMENTS(usual)}, &draft->agent};
    draft->agent = (struct agent){
        .name = "notify", .timeout_ms = NOTIFY_TIMEOUT_MS, .command = &draft->command};
    *(const struct notify **)slot = &draft->notify;
    return map_keys_read(loader, node, notify_keys, "notify", draft);
}

static bool is_within(struct maybe_int outer, struct maybe_int inner)
{
    return !inner.known || (outer.known && outer.value <= inner.value);
}

int budget_and_notify_check_included(struct loader *loader, const struct pipeline *included,
                                     const struct pipeline_budget *of_run)
{
    const struct pipeline_budget *own = included->budget;
    const char *outermost = loader_quote(loader, loader_outermost(loader)->source.path);
    if (included->notify)
        return loader_fail(loader, node_member(loader->root, "notify"),
                           "a sub-pipeline is part of another's run, and has no notify of its own; "
                           "move this to %s",
                           outermost);
    if (!own || (of_run && is_within(of_run->max_nanousd, own->max_nanousd) &&
                 is_within(of_run->warn_nanousd, own->warn_nanousd) &&
                 (!own->shared || g_strcmp0(own->shared, of_run->shared) == 0)))
        return 0;
    return loader_fail(loader, node_member(loader->root, "budget"),
                       "a sub-pipeline spends from the budget of the whole run, which would not "
                       "keep to this one; give %s a budget that is as strict, or remove this one",
                       outermost);
}

static void approve(struct loader *loader, struct agent *agent, bool is_named)
{
    if (agent->pipeline)
        sub_pipeline_approve(loader, agent, is_named);
    else
        agent->approve = true;
}

int approve_read(struct loader *loader, const struct node *node)
{
    bool everyone = false;
    if (!node)
        return 0;
    if (node_is_bool(node, &everyone)) {
        for (GTreeNode *at = g_tree_node_first(loader->agents); at; at = g_tree_node_next(at))
            if (everyone)
                approve(loader, g_tree_node_value(at), false);
        return 0;
    }
    if (expect_scalars(loader, node, "[writer], or true for every participant") < 0)
        return -1;
    EACH (item, node->children) {
        struct agent *agent = loader_find(loader, item, loader->agents, "agent", item->text);
        if (!agent)
            return -1;
        approve(loader, agent, true);
    }
    return 0;
}
