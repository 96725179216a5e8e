#include "common/pipeline/pipeline.h"

#include <string.h>

#include "common/base/limits.h"
#include "common/pipeline/builtin_tools.h"
#include "common/pipeline/composition.h"
#include "common/pipeline/inputs.h"
#include "common/pipeline/kinds.h"

bool pipeline_is_on_default_budget(const struct pipeline *pipeline)
{
    const struct pipeline_budget *budget = pipeline->budget;
    return budget && budget->shared && g_str_has_prefix(budget->shared, DEFAULT_BUDGET_PREFIX);
}

bool pipeline_has_chosen_budget(const struct pipeline *pipeline)
{
    return pipeline->budget &&
           (pipeline->budget->max_nanousd.known || !pipeline_is_on_default_budget(pipeline));
}

const struct agent *pipeline_agent(const struct pipeline *pipeline, const char *name)
{
    EACH (agent, pipeline->agents)
        if (g_strcmp0(agent->name, name) == 0)
            return agent;
    return NULL;
}

const struct model *agent_model(const struct agent *agent, size_t index)
{
    if (!index)
        return agent->model;
    return index <= agent->fallbacks.count ? &agent->fallbacks.items[index - 1] : NULL;
}

bool tool_uses_files(const struct tool *tool)
{
    return !tool->url && !tool->target && !tool_has_trait(tool, TOOL_NEEDS_NO_FILES);
}

bool agent_uses_files(const struct agent *agent)
{
    EACH (tool, agent->tools)
        if (tool_uses_files(tool))
            return true;
    return agent->command || agent->applies_patch;
}

static bool packs_alike(const struct shape *shape, const void *a, const void *b)
{
    g_autoptr(GString) packed_a = g_string_new(NULL);
    g_autoptr(GString) packed_b = g_string_new(NULL);
    shape_pack(packed_a, &(struct part){shape, a}, 1);
    shape_pack(packed_b, &(struct part){shape, b}, 1);
    return g_string_equal(packed_a, packed_b);
}

bool pipeline_equals(const struct pipeline *a, const struct pipeline *b)
{
    return packs_alike(pipeline_shape(), a, b);
}

static bool is_same_node(const struct step *a, const struct step *b)
{
    return a->kind == b->kind && g_strcmp0(a->agent, b->agent) == 0 &&
           g_strcmp0(a->field, b->field) == 0 && g_strcmp0(a->equals, b->equals) == 0 &&
           g_strcmp0(a->label, b->label) == 0 && a->reads_exit == b->reads_exit &&
           g_strcmp0(a->name, b->name) == 0;
}

/* The steps' limits may differ, and a route with no default may have gained cases at its end in
 * `b`. */
static bool step_equals(const struct step *a, const struct step *b)
{
    bool may_grow = a->kind == STEP_ROUTE && a->steps.items[a->steps.count - 1].label;
    if (!is_same_node(a, b) || a->yields != b->yields ||
        (may_grow ? a->steps.count > b->steps.count : a->steps.count != b->steps.count))
        return false;
    for (size_t i = 0; i < a->steps.count; i++)
        if (!step_equals(&a->steps.items[i], &b->steps.items[i]))
            return false;
    return true;
}

bool step_has_agent(const struct step *step, const char *name)
{
    EACH (child, step->steps)
        if (step_has_agent(child, name))
            return true;
    return step->kind == STEP_AGENT && g_str_equal(step->agent, name);
}

static bool step_has_isolated(const struct step *step)
{
    EACH (child, step->steps)
        if (step_has_isolated(child))
            return true;
    return step->kind == STEP_ISOLATED;
}

bool pipeline_has_isolated(const struct pipeline *pipeline)
{
    EACH (agent, pipeline->agents)
        if (agent->pipeline && step_has_isolated(agent->pipeline->flow))
            return true;
    return step_has_isolated(pipeline->flow);
}

const struct pipeline *pipeline_isolate(const struct pipeline *pipeline, struct arena *arena)
{
    struct pipeline *wrapped = arena_new(arena, struct pipeline, 1);
    struct step *root = arena_new(arena, struct step, 1);
    *root = (struct step){STEP_ISOLATED, .steps = {pipeline->flow, 1}, .name = "run"};
    *wrapped = *pipeline;
    wrapped->flow = root;
    return wrapped;
}

bool pipeline_is_isolated(const struct pipeline *pipeline)
{
    return pipeline->flow->kind == STEP_ISOLATED;
}

bool step_is_same_before(const struct step *earlier, const struct step *step, const char *name)
{
    bool is_ahead = step_has_agent(step, name);
    if (is_ahead && step->kind == STEP_AGENT)
        return true;
    if (!earlier || earlier->kind != step->kind)
        return is_ahead &&
               (step->kind != STEP_SEQUENCE || step_is_same_before(NULL, step->steps.items, name));
    if (!is_ahead && (!is_same_node(earlier, step) || earlier->steps.count != step->steps.count))
        return false;
    for (size_t i = 0; i < step->steps.count; i++) {
        const struct step *child = &step->steps.items[i];
        bool child_is_ahead = step_has_agent(child, name);
        /* A branch or case beside the participant's own may differ: the fork just runs it. */
        if (is_ahead && !child_is_ahead && step->kind != STEP_SEQUENCE)
            continue;
        if (!step_is_same_before(i < earlier->steps.count ? &earlier->steps.items[i] : NULL, child,
                                 name))
            return false;
        if (child_is_ahead && step->kind == STEP_SEQUENCE)
            break;
    }
    return true;
}

bool pipeline_has_same_flow(const struct pipeline *a, const struct pipeline *b)
{
    EACH (agent, a->agents) {
        const struct agent *other = pipeline_agent(b, agent->name);
        if (other &&
            (kind_of(agent) != kind_of(other) ||
             (agent->pipeline && !step_equals(agent->pipeline->flow, other->pipeline->flow))))
            return false;
    }
    return step_equals(a->flow, b->flow);
}

static int check_worst_case(const struct model *model, struct error *err)
{
    g_autofree char *name = g_strdup_printf("%s/%s", model->provider->name, model->name);
    if (!model->rates.count)
        return error_set(err,
                         "a budget needs the price of %s, which is not known; choose a model from "
                         "`troupe models`, or add what your provider charges for a million "
                         "tokens, as prices: {\"%s\": {input: USD, output: USD}}",
                         name, name);
    if (model->uncapped_reasoning && !model->max_reasoning_tokens)
        return error_set(err,
                         "a budget cannot cover %s: max_tokens does not cap its reasoning, and the "
                         "most that it can produce is not known; choose another model, or give "
                         "max_reasoning_tokens with its entry in prices",
                         name);
    return 0;
}

int pipeline_check_prices(const struct pipeline *pipeline, struct error *err)
{
    EACH (agent, pipeline->agents)
        for (size_t i = 0; agent_model(agent, i); i++)
            if (check_worst_case(agent_model(agent, i), err) < 0)
                return -1;
    return 0;
}

int budget_check_name(const char *name, struct error *err)
{
    if (strlen(name) <= NAME_BYTES_MAX && g_utf8_validate(name, -1, NULL) &&
        g_regex_match_simple("^\\w[\\w\\pM.:-]*\\z", name, 0, 0))
        return 0;
    return error_set(err, "a budget's name is up to %d bytes of letters, digits and _ . : -",
                     NAME_BYTES_MAX);
}

static int check_models(const struct agent *agent, struct error *err)
{
    if (agent->fallbacks.count > (agent->model ? FALLBACKS_MAX : 0))
        return error_set(err, "'%s' may have up to %d fallbacks, and only after a model",
                         agent->name, FALLBACKS_MAX);
    for (size_t i = 0; agent_model(agent, i); i++) {
        const struct model *model = agent_model(agent, i);
        if (!model->max_tokens || model->max_tokens > CALL_TOKENS_MAX)
            return error_set(err, "max_tokens of '%s' must be 1 to %d", agent->name,
                             CALL_TOKENS_MAX);
        if (model->least_max_tokens > model->max_tokens)
            return error_set(err, "least_max_tokens of '%s' is above its max_tokens", agent->name);
    }
    return 0;
}

static int check_agent(const struct agent *agent, struct error *err)
{
    if (!*agent->name || strlen(agent->name) > NAME_BYTES_MAX)
        return error_set(err, "a participant's name must be 1 to %d bytes", NAME_BYTES_MAX);
    if (agent->pipeline &&
        (agent->model || agent->command || agent->external || agent->approve || agent->every_ms))
        return error_set(err,
                         "'%s' is a pipeline, so it takes no model, command, approval or `every`",
                         agent->name);
    if (agent->pipeline)
        return 0;
    if (agent->applies_patch)
        return agent->model || agent->command || agent->external || agent->tools.count ||
                       agent->every_ms
                   ? error_set(err, "'%s' applies a patch, and can do nothing else", agent->name)
                   : 0;
    if (agent->every_ms > (int64_t)WAKEUP_DELAY_S_MAX * 1000)
        return error_set(err, "`every` of '%s' is longer than %d s", agent->name,
                         WAKEUP_DELAY_S_MAX);
    if (agent->claude_code && !agent->command)
        return error_set(err, "'%s' needs the command that runs Claude Code", agent->name);
    if (agent->external ? agent->command != NULL : !agent->model == !agent->command)
        return error_set(err, "'%s' must have either a model or a command", agent->name);
    if (agent->command && !agent->command->argv.count)
        return error_set(err, "the command of '%s' is empty", agent->name);
    if (check_models(agent, err) < 0)
        return -1;
    if (agent->model && (!agent->max_steps || !agent->reasoning))
        return error_set(err, "'%s' needs max_steps and reasoning", agent->name);
    EACH (tool, agent->tools) {
        bool runs = tool->command && tool->command->argv.count;
        if (tool->kind != TOOL_BUILTIN && !runs && !tool->target &&
            !(tool->kind == TOOL_MCP && tool->url))
            return error_set(err, "the tool '%s' has nothing to run", tool->name);
    }
    return 0;
}

static int check_turn(const struct pipeline *pipeline, const struct step *step, bool is_last,
                      struct error *err)
{
    const struct agent *agent = pipeline_agent(pipeline, step->agent);
    if (!agent)
        return error_set(err, "a step names the unknown participant '%s'",
                         step->agent ? step->agent : "");
    if (step->steps.count)
        return error_set(err, "the turn of '%s' has steps within it", agent->name);
    if (agent->every_ms && !is_last)
        return error_set(err, "'%s' has `every`, so it never ends, and no step can follow it",
                         agent->name);
    if (agent->every_ms && agent->approve && step != pipeline->flow)
        return error_set(err, "'%s' has `every`, so it has no last reply to approve", agent->name);
    return 0;
}

static int check_isolated_or_apply(const struct pipeline *pipeline, const struct step *step,
                                   struct error *err)
{
    if (step->steps.count != 1 || (step->name && strlen(step->name) > NAME_BYTES_MAX))
        return error_set(err, "an %s step needs one body, and a name of at most %d bytes",
                         step_kind_names[step->kind], NAME_BYTES_MAX);
    if (!step->name &&
        (step->kind == STEP_ISOLATED || !step->field || !pipeline_agent(pipeline, step->agent)))
        return error_set(err, "an %s step has no name", step_kind_names[step->kind]);
    const struct agent *agent = pipeline_agent(pipeline, step->steps.items->agent);
    if (step->kind == STEP_APPLY &&
        (step->steps.items->kind != STEP_AGENT || !agent || !agent->applies_patch))
        return error_set(err, "an apply step needs a participant that applies patches");
    return 0;
}

static int check_composite(const struct pipeline *pipeline, const struct step *step,
                           struct error *err)
{
    if (step->kind == STEP_ISOLATED || step->kind == STEP_APPLY)
        return check_isolated_or_apply(pipeline, step, err);
    const char *kind = step_kind_names[step->kind];
    bool has_body = step->kind == STEP_REPEAT || step->kind == STEP_FOR_EACH;
    if (has_body ? step->steps.count != 1
                 : !step->steps.count && (step->kind != STEP_SEQUENCE || step == pipeline->flow))
        return error_set(err, "a %s has no participants, or more than one body", kind);
    if ((has_body || step->kind == STEP_ROUTE) &&
        (!step->field || !pipeline_agent(pipeline, step->agent)))
        return error_set(err, "a %s needs a participant and a field of its reply", kind);
    if (step->kind == STEP_REPEAT && (!step->equals || !step->max || step->max > FLOW_ROUNDS_MAX))
        return error_set(err, "a repeat needs a value to wait for, and max from 1 to %d",
                         FLOW_ROUNDS_MAX);
    return step->kind == STEP_FOR_EACH && !step->jobs ? error_set(err, "a for_each needs jobs") : 0;
}

static int check_step(const struct pipeline *pipeline, const struct step *step, bool is_last,
                      struct error *err)
{
    if (step->kind == STEP_AGENT)
        return check_turn(pipeline, step, is_last, err);
    if (check_composite(pipeline, step, err) < 0)
        return -1;
    EACH (child, step->steps) {
        bool ends_step = step->kind == STEP_SEQUENCE
                             ? child == &step->steps.items[step->steps.count - 1]
                             : step->kind != STEP_REPEAT;
        if (check_step(pipeline, child, is_last && ends_step, err) < 0)
            return -1;
    }
    return 0;
}

int pipeline_check(const struct pipeline *pipeline, struct error *err)
{
    if (shape_packed_size(pipeline_shape(), pipeline) > PIPELINE_BYTES_MAX)
        return error_set(err, "the pipeline is larger than %zu MiB", PIPELINE_BYTES_MAX / MIB);
    if (!pipeline->agents.count)
        return error_set(err, "the pipeline has no participants");
    if (pipeline->agents.count > PIPELINE_AGENTS_MAX)
        return error_set(err, "the pipeline has more than %d participants", PIPELINE_AGENTS_MAX);
    EACH (agent, pipeline->agents) {
        if (check_agent(agent, err) < 0)
            return -1;
        if (pipeline_agent(pipeline, agent->name) != agent)
            return error_set(err, "duplicate participant '%s'", agent->name);
        if (agent->pipeline && check_step(pipeline, agent->pipeline->flow, false, err) < 0)
            return -1;
    }
    if (composition_check(pipeline, &(const struct agent *){NULL}, err) < 0)
        return -1;
    if (inputs_check_pipeline(pipeline, err) < 0)
        return -1;
    if (pipeline->notify && check_agent(pipeline->notify->agent, err) < 0)
        return -1;
    if (pipeline->notify && !pipeline->notify->agent->command)
        return error_set(err, "notify needs a command");
    const struct pipeline_budget *budget = pipeline->budget;
    if ((pipeline_has_chosen_budget(pipeline) && pipeline_check_prices(pipeline, err) < 0) ||
        (budget && budget->shared && budget_check_name(budget->shared, err) < 0))
        return -1;
    return check_step(pipeline, pipeline->flow, true, err);
}
