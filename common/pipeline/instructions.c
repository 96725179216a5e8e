#include "common/pipeline/instructions.h"

#include "common/pipeline/inputs.h"
#include "common/pipeline/pipeline.h"

static bool is_same(const char *a, const char *b)
{
    return g_strcmp0(a, b) == 0;
}

static bool takes_instructions(const struct agent *agent)
{
    return agent && (agent->model || agent->claude_code);
}

static bool is_same_model(const struct model *a, const struct model *b)
{
    if (!a || !b)
        return a == b;
    return is_same(a->provider->name, b->provider->name) && is_same(a->name, b->name) &&
           a->effort == b->effort && is_same(a->request, b->request) &&
           a->temperature.known == b->temperature.known &&
           a->temperature.value == b->temperature.value;
}

static bool has_same_tools(const struct agent *a, const struct agent *b)
{
    for (size_t i = 0; i < MIN(a->tools.count, b->tools.count); i++) {
        const struct tool *old = &a->tools.items[i], *new = &b->tools.items[i];
        if (!is_same(old->name, new->name) || !is_same(old->description, new->description) ||
            !is_same(old->parameters, new->parameters))
            return false;
    }
    return a->tools.count == b->tools.count;
}

static bool has_same_defaults(struct input_list a, struct input_list b)
{
    struct error unused;
    EACH (old, a) {
        const struct input *new = inputs_find(b, old->name, &unused);
        if (new && !is_same(old->default_value, new->default_value))
            return false;
    }
    return true;
}

/* Claude Code is told its model in its arguments. */
static const char *model_argument(const struct agent *agent)
{
    for (size_t i = 0; agent->claude_code && i < agent->command->argv.count; i++) {
        const char *const *word = &agent->command->argv.items[i];
        if (g_str_has_prefix(*word, "--model=") || (i && is_same(word[-1], "--model")))
            return *word;
    }
    return NULL;
}

bool agent_has_same_instructions(const struct agent *a, const struct agent *b)
{
    if (a && b && a->pipeline && b->pipeline)
        return is_same(a->pipeline->task, b->pipeline->task) &&
               is_same(a->pipeline->with, b->pipeline->with) && is_same(a->prompt, b->prompt) &&
               has_same_defaults(a->pipeline->inputs, b->pipeline->inputs);
    if (!takes_instructions(a) || !takes_instructions(b))
        return takes_instructions(a) == takes_instructions(b);
    return is_same(a->instructions, b->instructions) && is_same(a->prompt, b->prompt) &&
           is_same(a->output_schema, b->output_schema) && a->preset == b->preset &&
           a->reasoning == b->reasoning && is_same_model(a->model, b->model) &&
           is_same(model_argument(a), model_argument(b)) && has_same_tools(a, b);
}

bool pipeline_has_same_task(const struct pipeline *a, const struct pipeline *b)
{
    return is_same(a->task, b->task) && has_same_defaults(a->inputs, b->inputs);
}

bool pipeline_has_same_instructions(const struct pipeline *a, const struct pipeline *b)
{
    bool has_model = false;
    EACH (agent, a->agents) {
        has_model |= takes_instructions(agent);
        if (!agent_has_same_instructions(agent, pipeline_agent(b, agent->name)))
            return false;
    }
    EACH (agent, b->agents)
        if (takes_instructions(agent) && !pipeline_agent(a, agent->name))
            return false;
    return pipeline_has_same_task(a, b) && (!has_model || pipeline_has_same_flow(a, b));
}
