#include "actors/loader/step_tree.h"

#include "actors/loader/agents.h"
#include "actors/loader/condition_check.h"
#include "actors/loader/sub_pipelines.h"
#include "actors/loader/templates.h"
#include "common/base/each.h"
#include "common/base/limits.h"
#include "common/pipeline/composition.h"
#include "common/pipeline/pipeline.h"

#define JOBS_DEFAULT 8
#define APPLY_TIMEOUT_MS 1800000

/* Reads one kind of step. `ran` holds the names of the agents that are sure to have replied by
 * then, and gains those that the step is sure to run. */
typedef int step_reader(struct steps_reading *reading, const struct node *node, GHashTable *ran,
                        struct step *step);
static step_reader read_step;

static GHashTable *copy_names(GHashTable *names)
{
    GHashTable *copy = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter at;
    g_hash_table_iter_init(&at, names);
    for (void *name; g_hash_table_iter_next(&at, &name, NULL);)
        g_hash_table_add(copy, name);
    return copy;
}

static void add_name(void *name, UNUSED void *value, void *names)
{
    g_hash_table_add(names, name);
}

static gboolean is_not_in(void *name, UNUSED void *value, void *names)
{
    return !g_hash_table_contains(names, name);
}

/* An agent that takes over the step has the same values for its templates. */
static int check_templates(struct steps_reading *reading, const struct agent *agent,
                           GHashTable *ran)
{
    struct loader *loader = reading->loader;
    if (!agent_has_tool_of_kind(agent, TOOL_HANDOFF))
        return templates_check_step(loader, agent->name, ran, reading->for_each);
    g_autoptr(GHashTable) takers =
        composition_reached(&loader->everyone, agent->name, REACH_RECEIVERS);
    EACH (taker, loader->everyone.agents)
        if (g_hash_table_contains(takers, taker->name) &&
            templates_check_step(loader, taker->name, ran, reading->for_each) < 0)
            return -1;
    return 0;
}

static int read_agent(struct steps_reading *reading, const struct node *node, const char *name,
                      GHashTable *ran, struct step *step)
{
    struct loader *loader = reading->loader;
    const struct agent *agent = loader_find(loader, node, loader->agents, "agent", name);
    if (!agent || sub_pipeline_check_step(loader, node, agent) < 0 ||
        check_templates(reading, agent, ran) < 0)
        return -1;
    g_hash_table_add(ran, (char *)name);
    g_hash_table_insert(reading->used, (char *)name, g_new0(enum output_kind, 1));
    *step = (struct step){.kind = STEP_AGENT, .agent = name};
    return loader_check_count(loader, node, g_hash_table_size(reading->used));
}

/* A list of steps, or one step that stands for a list. */
static int read_sequence(struct steps_reading *reading, const struct node *node, GHashTable *ran,
                         struct step *sequence)
{
    struct node_list items =
        node->kind == NODE_LIST ? node->children : (struct node_list){node, !node_is_null(node)};
    struct step *steps = loader_new(reading->loader, struct step, items.count);
    for (size_t i = 0; i < items.count; i++) {
        if (read_step(reading, &items.items[i], ran, &steps[i]) < 0)
            return -1;
        if (i > 0 && steps[i].kind == STEP_AGENT && steps[i - 1].kind == STEP_AGENT &&
            g_str_equal(steps[i - 1].agent, steps[i].agent))
            return loader_fail(reading->loader, &items.items[i],
                               "duplicate step \"%s\": it would answer its own reply; remove one, "
                               "or put another step between them",
                               steps[i].agent);
    }
    *sequence = (struct step){.kind = STEP_SEQUENCE, .steps = {steps, items.count}};
    return 0;
}

static int read_filled(struct steps_reading *reading, const struct node *node, GHashTable *ran,
                       struct step *sequence)
{
    if (read_sequence(reading, node, ran, sequence) < 0)
        return -1;
    if (!sequence->steps.count)
        return loader_fail(reading->loader, node, "%s has no participants; add one",
                           node->key ? node->key : "a branch");
    return 0;
}

static int read_parallel(struct steps_reading *reading, const struct node *node, GHashTable *ran,
                         struct step *step)
{
    if (node->kind != NODE_LIST || !node->children.count)
        return loader_fail(reading->loader, node,
                           "parallel needs a list of branches; write it like parallel: [security, "
                           "[tests, report]]");
    g_autoptr(GHashTable) before = copy_names(ran);
    struct step *branches = loader_new(reading->loader, struct step, node->children.count);
    *step = (struct step){.kind = STEP_PARALLEL, .steps = {branches, node->children.count}};
    EACH (branch, node->children) {
        g_autoptr(GHashTable) own = copy_names(before);
        if ((branch->kind == NODE_LIST ? read_filled : read_step)(reading, branch, own,
                                                                  branches++) < 0)
            return -1;
        g_hash_table_foreach(own, add_name, ran);
    }
    return 0;
}

/* The keys of the steps that are maps. */
struct draft {
    struct condition condition;
    const struct node *steps, *until, *equals, *exit, *cases, *otherwise, *name;
    struct texts tags;
    int64_t max, jobs;
    bool goes_on;
};

static int read_rounds(struct loader *loader, const struct node *node, void *slot)
{
    return parse_int(loader, node, 1, FLOW_ROUNDS_MAX, slot);
}

static int read_jobs(struct loader *loader, const struct node *node, void *slot)
{
    return parse_int(loader, node, 1, FLOW_ITEMS_MAX, slot);
}

static int read_on_max(struct loader *loader, const struct node *node, void *slot)
{
    int index = parse_choice(loader, node, (const char *[]){"fail", "continue", NULL});
    *(bool *)slot = index == 1;
    return index < 0 ? -1 : 0;
}

#define AT(field) offsetof(struct draft, field)
#define CONDITION_KEYS                                                                             \
    {"agent", read_node, AT(condition.agent), .is_required = true},                                \
    {                                                                                              \
        "field", read_node, AT(condition.field), .is_required = true                               \
    }
static const struct map_key repeat_keys[] = {
    {"steps", read_node, AT(steps), .is_required = true},
    {"until", read_node, AT(until), .is_required = true},
    {"max", read_rounds, AT(max), .is_required = true},
    {"on_max", read_on_max, AT(goes_on)},
    {0},
};
static const struct map_key until_keys[] = {
    {"agent", read_node, AT(condition.agent), .is_required = true},
    {"field", read_node, AT(condition.field)},
    {"equals", read_node, AT(equals), .reads_null = true},
    {"exit", read_node, AT(exit)},
    {0},
};
static const struct map_key route_keys[] = {
    CONDITION_KEYS,
    {"cases", read_node, AT(cases), .is_required = true},
    {"default", read_node, AT(otherwise), .reads_null = true},
    {0},
};
static const struct map_key for_each_keys[] = {
    CONDITION_KEYS,
    {"steps", read_node, AT(steps), .is_required = true},
    {"jobs", read_jobs, AT(jobs)},
    {0},
};
static const struct map_key isolated_keys[] = {
    {"name", read_node, AT(name), .is_required = true},
    {"steps", read_node, AT(steps), .is_required = true},
    {0},
};
static const struct map_key apply_keys[] = {
    {"name", read_node, AT(name)},
    {"agent", read_node, AT(condition.agent)},
    {"field", read_node, AT(condition.field)},
    {"tags", read_tags, AT(tags)},
    {0},
};

static int read_body(struct steps_reading *reading, const struct node *node, GHashTable *ran,
                     struct step *step)
{
    struct step *body = loader_new(reading->loader, struct step, 1);
    step->steps = (struct step_list){body, 1};
    return read_filled(reading, node, ran, body);
}

static int read_until(struct loader *loader, struct draft *draft)
{
    if (map_keys_read(loader, draft->until, until_keys, "until", draft) < 0)
        return -1;
    if (draft->exit && (draft->condition.field || draft->equals))
        return loader_fail(loader, draft->exit, "until takes either exit, or field and equals");
    if (!draft->exit && (!draft->condition.field || !draft->equals))
        return loader_fail(loader, draft->until,
                           "until has no %s; give it field and equals, or exit for a command",
                           draft->condition.field ? "equals" : "field");
    draft->equals = draft->exit ? draft->exit : draft->equals;
    return 0;
}

static int read_repeat(struct steps_reading *reading, const struct node *node, GHashTable *ran,
                       struct step *step)
{
    struct loader *loader = reading->loader;
    struct draft draft = {0};
    if (map_keys_read(loader, node, repeat_keys, "repeat", &draft) < 0 ||
        read_until(loader, &draft) < 0)
        return -1;
    *step = (struct step){.kind = STEP_REPEAT, .max = draft.max, .goes_on = draft.goes_on};
    if (read_body(reading, draft.steps, ran, step) < 0 ||
        condition_read(loader, &draft.condition, ran, step) < 0)
        return -1;
    if (!step_has_agent(step->steps.items, step->agent))
        return loader_fail(
            loader, draft.condition.agent,
            "\"%s\" is not among the repeated steps, so its reply could never change", step->agent);
    if (draft.equals->kind != NODE_SCALAR)
        return loader_fail(loader, draft.equals, "%s must be one value, such as %s",
                           draft.equals->key, step->reads_exit ? "0" : "true");
    return (step->equals = condition_value(loader, step, draft.equals, draft.equals->text)) ? 0
                                                                                            : -1;
}

static int read_route(struct steps_reading *reading, const struct node *node, GHashTable *ran,
                      struct step *step)
{
    struct loader *loader = reading->loader;
    struct draft draft = {0};
    *step = (struct step){.kind = STEP_ROUTE};
    if (map_keys_read(loader, node, route_keys, "route", &draft) < 0 ||
        condition_read(loader, &draft.condition, ran, step) < 0 ||
        expect_map(loader, draft.cases, "{billing: [refunds], tech: [debugger]}") < 0)
        return -1;
    size_t cases = draft.cases->children.count;
    if (!cases)
        return loader_fail(loader, draft.cases, "cases is empty; add one");
    struct step *branches = loader_new(loader, struct step, cases + 1);
    step->steps = (struct step_list){branches, cases + (draft.otherwise != NULL)};
    g_autoptr(GHashTable) in_all = NULL;
    g_autoptr(GHashTable) labels = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < step->steps.count; i++) {
        const struct node *branch = i < cases ? &draft.cases->children.items[i] : draft.otherwise;
        g_autoptr(GHashTable) own = copy_names(ran);
        if (read_sequence(reading, branch, own, &branches[i]) < 0 ||
            (i < cases &&
             !(branches[i].label = condition_value(loader, step, branch, branch->key))))
            return -1;
        if (i < cases && !g_hash_table_add(labels, (char *)branches[i].label))
            return loader_fail(loader, branch, "there is already a case for %s; remove one",
                               loader_quote(loader, branches[i].label));
        if (in_all)
            g_hash_table_foreach_remove(in_all, is_not_in, own);
        else
            in_all = g_steal_pointer(&own);
    }
    g_hash_table_foreach(in_all, add_name, ran);
    return 0;
}

static int read_for_each(struct steps_reading *reading, const struct node *node, GHashTable *ran,
                         struct step *step)
{
    struct draft draft = {.jobs = JOBS_DEFAULT};
    if (map_keys_read(reading->loader, node, for_each_keys, "for_each", &draft) < 0)
        return -1;
    *step = (struct step){.kind = STEP_FOR_EACH, .jobs = draft.jobs};
    /* There may be no items, so nothing in it is sure to run. */
    g_autoptr(GHashTable) own = copy_names(ran);
    if (condition_read(reading->loader, &draft.condition, ran, step) < 0)
        return -1;
    const struct step *outer = reading->for_each;
    reading->for_each = step;
    int status = read_body(reading, draft.steps, own, step);
    reading->for_each = outer;
    return status;
}

/* `ran` also has an entry for each isolated step that is sure to have ended. No agent's name can
 * clash with it, as those have no control characters. */
static char *ran_entry(struct loader *loader, const char *isolated)
{
    return arena_printf(loader->source.arena, "\n%s", isolated);
}

static bool has_read_isolated(const struct steps_reading *reading, const char *name)
{
    EACH_IN (const struct step, step, reading->isolated_steps)
        if (g_str_equal(step->name, name))
            return true;
    return false;
}

static int read_isolated(struct steps_reading *reading, const struct node *node, GHashTable *ran,
                         struct step *step)
{
    struct loader *loader = reading->loader;
    struct draft draft = {0};
    *step = (struct step){.kind = STEP_ISOLATED};
    if (map_keys_read(loader, node, isolated_keys, "isolated", &draft) < 0 ||
        read_text(loader, draft.name, &step->name) < 0 ||
        check_name(loader, draft.name, "isolated step", step->name) < 0 ||
        read_body(reading, draft.steps, ran, step) < 0)
        return -1;
    if (has_read_isolated(reading, step->name))
        return loader_fail(loader, draft.name,
                           "there is already an isolated step named %s; rename one",
                           loader_quote(loader, step->name));
    g_ptr_array_add(reading->isolated_steps, step);
    g_hash_table_add(ran, ran_entry(loader, step->name));
    return 0;
}

static int read_apply_name(struct steps_reading *reading, const struct node *node, GHashTable *ran,
                           struct step *step)
{
    struct loader *loader = reading->loader;
    if (read_text(loader, node, &step->name) < 0)
        return -1;
    if (g_hash_table_contains(ran, ran_entry(loader, step->name)))
        return 0;
    return loader_fail(
        loader, node,
        has_read_isolated(reading, step->name)
            ? "the isolated step %s may not have ended when this apply needs its patch"
            : "no isolated step named %s comes before this apply",
        loader_quote(loader, step->name));
}

static int read_apply_choice(struct steps_reading *reading, const struct condition *condition,
                             GHashTable *ran, struct step *step)
{
    struct loader *loader = reading->loader;
    if (condition_read(loader, condition, ran, step) < 0)
        return -1;
    if (!reading->isolated_steps->len)
        return loader_fail(loader, condition->agent, "no isolated step comes before this apply");
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    EACH_IN (const struct step, isolated, reading->isolated_steps)
        g_ptr_array_add(names, (void *)isolated->name);
    return condition_check_names(loader, step, condition->field,
                                 (struct texts){(void *)names->pdata, names->len});
}

/* An apply step's turn needs an actor, as any other does, so it is given a participant. */
static void add_applier(struct steps_reading *reading, struct texts tags, struct step *step)
{
    struct loader *loader = reading->loader;
    const char *name = "apply";
    for (int n = 2;
         g_tree_lookup(loader->agents, name) || g_hash_table_contains(reading->used, name); n++)
        name = arena_printf(loader->source.arena, "apply-%d", n);
    struct agent *applier = loader_new(loader, struct agent, 1);
    *applier = (struct agent){name, APPLY_TIMEOUT_MS, tags, .applies_patch = true};
    g_ptr_array_add(reading->appliers, applier);
    g_hash_table_insert(reading->used, (char *)name, g_new0(enum output_kind, 1));
    struct step *turn = loader_new(loader, struct step, 1);
    *turn = (struct step){.kind = STEP_AGENT, .agent = name};
    step->steps = (struct step_list){turn, 1};
}

static int read_apply(struct steps_reading *reading, const struct node *node, GHashTable *ran,
                      struct step *step)
{
    struct draft draft = {.name = node->kind == NODE_SCALAR && !node_is_null(node) ? node : NULL};
    const struct condition *condition = &draft.condition;
    *step = (struct step){.kind = STEP_APPLY};
    if (!draft.name && map_keys_read(reading->loader, node, apply_keys, "apply", &draft) < 0)
        return -1;
    if (draft.name ? condition->agent || condition->field : !condition->agent || !condition->field)
        return loader_fail(reading->loader, node,
                           "apply takes either an isolated step's name, or the agent and the field "
                           "that give it, like apply: {agent: judge, field: winner}");
    if ((draft.name ? read_apply_name(reading, draft.name, ran, step)
                    : read_apply_choice(reading, condition, ran, step)) < 0)
        return -1;
    add_applier(reading, draft.tags, step);
    return 0;
}

static int read_step(struct steps_reading *reading, const struct node *node, GHashTable *ran,
                     struct step *step)
{
    static const struct map_key kinds[] = {{"parallel", read_node},
                                           {"repeat", read_node},
                                           {"route", read_node},
                                           {"for_each", read_node},
                                           {"isolated", read_node},
                                           {"apply", read_node},
                                           {0}};
    static step_reader *const readers[] = {read_parallel, read_repeat,   read_route,
                                           read_for_each, read_isolated, read_apply};
    struct loader *loader = reading->loader;
    if (node->kind == NODE_SCALAR)
        return read_agent(reading, node, node->text, ran, step);
    if (node->kind != NODE_MAP || node->children.count != 1)
        return loader_fail(loader, node,
                           "a step is an agent's name, or a map with just one of parallel, repeat, "
                           "route, for_each, isolated and apply");
    if (map_keys_read(loader, node, kinds, "a step", &(const struct node *){NULL}) < 0)
        return -1;
    if (reading->nesting == FLOW_NESTING_MAX)
        return loader_fail(loader, node, "steps are nested more than %d deep; flatten them",
                           FLOW_NESTING_MAX);
    const struct node *member = node->children.items;
    reading->nesting++;
    int status = readers[map_keys_find(kinds, member->key) - kinds](reading, member, ran, step);
    reading->nesting--;
    return status;
}

int steps_read(struct steps_reading *reading, const struct node *list, struct step *root)
{
    g_autoptr(GHashTable) ran = g_hash_table_new(g_str_hash, g_str_equal);
    if (list->kind != NODE_LIST)
        return expect_scalars(reading->loader, list, "[writer, critic]");
    return read_filled(reading, list, ran, root);
}

int steps_of_agents(struct steps_reading *reading, struct node_list agents, struct step *root)
{
    g_autoptr(GHashTable) ran = g_hash_table_new(g_str_hash, g_str_equal);
    struct step *steps = loader_new(reading->loader, struct step, agents.count);
    *root = (struct step){.kind = STEP_SEQUENCE, .steps = {steps, agents.count}};
    EACH (agent, agents)
        if (read_agent(reading, agent, agent->key, ran, steps++) < 0)
            return -1;
    return 0;
}
