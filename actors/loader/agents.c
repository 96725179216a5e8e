#include "actors/loader/agents.h"

#include "actors/loader/allow_deny.h"
#include "actors/loader/argv.h"
#include "actors/loader/inline_schema.h"
#include "actors/loader/model_choice.h"
#include "actors/loader/sandbox_options.h"
#include "actors/loader/script_file.h"
#include "actors/loader/targets.h"
#include "actors/loader/templates.h"
#include "actors/loader/tool_definitions.h"
#include "common/base/limits.h"
#include "common/base/money.h"
#include "common/base/text.h"

#define TEMPERATURE_MAX 2
#define MAX_STEPS_DEFAULT 50
#define CODER_MAX_STEPS_DEFAULT 250
#define MAX_STEPS_MAX 100000
#define MAX_TURNS_DEFAULT 100
#define MAX_DELEGATIONS_DEFAULT 50
#define TURNS_MAX 1000000000

/* Storage for the keys of every kind of participant. The kind's `finish` function then points the
 * agent at the parts that apply. */
struct draft {
    struct agent agent;
    struct model_choice choice;
    const struct node *effort, *request, *fallback;
    struct model model; /* until it is resolved, only what the agent's fallbacks share with it */
    struct command command;
    struct claude_code claude_code;
    struct external external;
    const struct node *claude_node, *instructions_file;
    struct maybe_int allowance_nanousd;
    const struct sandbox *sandbox;
    const struct node *allow, *deny; /* read once the tools are known */
    const struct node *delegates, *handoffs;
    const struct node *with; /* this and the next two are read from the tree by other modules */
    const char *description, *pipeline_file;
};

static int read_tokens(struct loader *loader, const struct node *node, void *slot)
{
    return parse_int(loader, node, 1, CALL_TOKENS_MAX, slot);
}

static int read_max_steps(struct loader *loader, const struct node *node, void *slot)
{
    return parse_int(loader, node, 1, MAX_STEPS_MAX, slot);
}

static int read_max_turns(struct loader *loader, const struct node *node, void *slot)
{
    return parse_int(loader, node, 1, TURNS_MAX, slot);
}

static int read_keep_turns(struct loader *loader, const struct node *node, void *slot)
{
    struct maybe_int *turns = slot;
    turns->known = true;
    return parse_int(loader, node, 0, TURNS_MAX, &turns->value);
}

int read_tags(struct loader *loader, const struct node *node, void *slot)
{
    if (expect_scalars(loader, node, "[gpu]") < 0)
        return -1;
    const char **tags = loader_new(loader, const char *, node->children.count);
    for (size_t i = 0; i < node->children.count; i++) {
        const struct node *item = &node->children.items[i];
        if (check_name(loader, item, "tag", item->text) < 0)
            return -1;
        tags[i] = item->text;
    }
    *(struct texts *)slot = (struct texts){tags, node->children.count};
    return 0;
}

static int read_reasoning(struct loader *loader, const struct node *node, void *slot)
{
    const char *text = node->kind == NODE_SCALAR ? node->text : "";
    if (node->kind == NODE_MAP || node_is_bool(node, &(bool){0}) ||
        g_strv_contains(effort_names + 1, text))
        return loader_fail(loader, node,
                           "reasoning is how an agent calls its tools (tools or schema); for how "
                           "hard the model thinks, write effort: %s",
                           g_strv_contains(effort_names + 1, text) ? text : "high");
    int index = parse_choice(loader, node, reasoning_names + 1);
    *(enum reasoning *)slot = index + 1;
    return index < 0 ? -1 : 0;
}

static int read_context_mode(struct loader *loader, const struct node *node, void *slot)
{
    int index = parse_choice(loader, node, context_mode_names + 1);
    *(enum context_mode *)slot = index + 1;
    return index < 0 ? -1 : 0;
}

static int read_temperature(struct loader *loader, const struct node *node, void *slot)
{
    struct maybe_real *temperature = slot;
    temperature->known = true;
    return parse_real(loader, node, 0, TEMPERATURE_MAX, &temperature->value);
}

static int read_input(struct loader *loader, const struct node *node, void *slot)
{
    static const char *const formats[] = {"text", "json", NULL};
    int index = parse_choice(loader, node, formats);
    *(bool *)slot = index == 1;
    return index < 0 ? -1 : 0;
}

static void finish_instructions_and_turns(struct agent *agent)
{
    if (text_is_blank(agent->instructions))
        agent->instructions = NULL;
    if (!agent->max_turns && !agent->every_ms)
        agent->max_turns = MAX_TURNS_DEFAULT;
}

static int resolve_models(struct loader *loader, struct draft *draft)
{
    struct model shared = draft->model;
    draft->agent.model = &draft->model;
    if (model_choice_resolve(loader, &draft->choice, &draft->model) < 0 ||
        fallbacks_read(loader, draft->fallback, &shared, &draft->agent.fallbacks) < 0)
        return -1;
    return script_fill_agent(loader, &draft->agent);
}

static int read_preset(struct loader *loader, const struct node *node, void *slot)
{
    int index = parse_choice(loader, node, preset_names + 1);
    *(enum preset *)slot = index + 1;
    return index < 0 ? -1 : 0;
}

/* The preset's tools come first, and the agent's own list may repeat them. */
static void apply_coder_preset(struct loader *loader, struct agent *agent)
{
    static const char *const names[] = {
        "read_file", "list_files", "search_files", "write_file", "edit_file", "shell", NULL};
    struct tool *tools = loader_new(loader, struct tool, G_N_ELEMENTS(names) + agent->tools.count);
    size_t count = 0;
    for (; names[count]; count++)
        tools[count] = (struct tool){names[count], TOOL_BUILTIN};
    EACH (tool, agent->tools)
        if (!g_strv_contains(names, tool->name))
            tools[count++] = *tool;
    agent->tools = (struct tool_list){tools, count};
    if (!agent->max_steps)
        agent->max_steps = CODER_MAX_STEPS_DEFAULT;
}

static int read_targets(struct loader *loader, struct draft *draft)
{
    struct agent *agent = &draft->agent;
    if (draft->delegates && !agent->max_delegations)
        agent->max_delegations = MAX_DELEGATIONS_DEFAULT;
    if (targets_read(loader, draft->delegates, TOOL_DELEGATE, agent) < 0)
        return -1;
    return targets_read(loader, draft->handoffs, TOOL_HANDOFF, agent);
}

static int finish_model_agent(struct loader *loader, const struct node *node, struct draft *draft)
{
    if (!draft->choice.name)
        return loader_fail(loader, node,
                           "agent \"%s\" has no model; add \"model: provider/model\" to it or to "
                           "the top of the file, or pass --model",
                           node->key);
    struct agent *agent = &draft->agent;
    if (agent->preset == PRESET_CODER)
        apply_coder_preset(loader, agent);
    if (read_targets(loader, draft) < 0 ||
        allow_deny_read(loader, draft->allow, agent->tools, &agent->allow) < 0 ||
        allow_deny_read(loader, draft->deny, agent->tools, &agent->deny) < 0)
        return -1;
    finish_instructions_and_turns(agent);
    if (!agent->reasoning)
        agent->reasoning = REASONING_TOOLS;
    if (!agent->max_steps)
        agent->max_steps = MAX_STEPS_DEFAULT;
    agent->sandbox = draft->sandbox;
    return resolve_models(loader, draft);
}

static int finish_command(UNUSED struct loader *loader, UNUSED const struct node *node,
                          struct draft *draft)
{
    draft->command.sandbox = sandbox_of_command(draft->sandbox);
    draft->agent.command = &draft->command;
    return 0;
}

#define AT(field) offsetof(struct draft, field)
static const struct map_key claude_code_keys[] = {
    {"command", read_argv, AT(command.argv)},
    {"env", read_variables, AT(command.env)},
    {"max_turn_usd", read_usd, AT(allowance_nanousd)},
    {0},
};

static int finish_claude_code(struct loader *loader, const struct node *node, struct draft *draft)
{
    static const char *const usual_command[] = {"claude"};
    struct agent *agent = &draft->agent;
    draft->command.argv = (struct texts){usual_command, 1};
    if (node_member(node, "env") && node_member(draft->claude_node, "env"))
        return loader_fail(loader, node, "agent \"%s\" has env twice; keep one", node->key);
    if (map_keys_read(loader, draft->claude_node, claude_code_keys, "claude_code", draft) < 0 ||
        allow_deny_read_unchecked(loader, draft->allow, &agent->allow) < 0 ||
        allow_deny_read_unchecked(loader, draft->deny, &agent->deny) < 0)
        return -1;
    if (draft->allowance_nanousd.known && !draft->allowance_nanousd.value)
        return loader_fail(loader, draft->claude_node, "max_turn_usd must be more than 0");
    finish_instructions_and_turns(agent);
    draft->claude_code.allowance_nanousd = draft->allowance_nanousd.value;
    agent->claude_code = &draft->claude_code;
    return finish_command(loader, node, draft);
}

static int read_service(struct loader *loader, const struct node *node, void *slot)
{
    return read_text(loader, node, slot) < 0 ? -1 : check_name(loader, node, "service", node->text);
}

static int finish_external(struct loader *loader, const struct node *node, struct draft *draft)
{
    struct agent *agent = &draft->agent;
    if (allow_deny_read_unchecked(loader, draft->allow, &agent->allow) < 0 ||
        allow_deny_read_unchecked(loader, draft->deny, &agent->deny) < 0)
        return -1;
    draft->external.idempotent = draft->command.idempotent;
    agent->external = &draft->external;
    agent->reasoning = REASONING_TOOLS;
    if (!agent->max_steps)
        agent->max_steps = MAX_STEPS_DEFAULT;
    if (draft->choice.name)
        return resolve_models(loader, draft);
    if (draft->choice.effort || draft->choice.request || draft->fallback)
        return loader_fail(loader, node,
                           "agent \"%s\" has effort, request or fallback, but no model; add one",
                           node->key);
    return 0;
}

/* Its file is read later, once this one's participants are known. */
static int finish_pipeline(struct loader *loader, const struct node *node, struct draft *draft)
{
    if (draft->pipeline_file)
        return 0;
    return loader_fail(loader, node_member(node, "pipeline"),
                       "pipeline names no file; write it like pipeline: ./factcheck.yaml");
}

enum {
    FOR_MODEL = 1 << 0,
    FOR_COMMAND = 1 << 1,
    FOR_CLAUDE_CODE = 1 << 2,
    FOR_EXTERNAL = 1 << 3,
    FOR_PIPELINE = 1 << 4,
    FOR_ACTOR = FOR_MODEL | FOR_COMMAND | FOR_CLAUDE_CODE | FOR_EXTERNAL,
    FOR_STEP_LOOP = FOR_MODEL | FOR_EXTERNAL,
    FOR_MODEL_OR_CLAUDE = FOR_MODEL | FOR_CLAUDE_CODE,
    FOR_PROGRAM = FOR_COMMAND | FOR_CLAUDE_CODE,
};

static const struct kind_syntax {
    unsigned bit;
    const char *marker; /* the key that makes a participant of this kind; the last kind has none */
    const char *label;
    int64_t timeout_ms;
    int (*finish)(struct loader *loader, const struct node *node, struct draft *draft);
} kinds[] = {
    {FOR_COMMAND, "command", "a command participant", 600000, finish_command},
    {FOR_CLAUDE_CODE, "claude_code", "Claude Code", 3600000, finish_claude_code},
    {FOR_EXTERNAL, "external", "an external participant", 3600000, finish_external},
    {FOR_PIPELINE, "pipeline", "a pipeline", 3600000, finish_pipeline},
    {FOR_MODEL, NULL, "a model agent", 3600000, finish_model_agent},
};

static const struct map_key agent_keys[] = {
    {"instructions", read_text, AT(agent.instructions),
     .kinds = FOR_MODEL_OR_CLAUDE | FOR_EXTERNAL},
    {"instructions_file", read_node, AT(instructions_file),
     .kinds = FOR_MODEL_OR_CLAUDE | FOR_EXTERNAL},
    {"description", read_text, AT(description)},
    {"prompt", read_text, AT(agent.prompt)},
    {"model", read_model_choice, AT(choice), .kinds = FOR_STEP_LOOP},
    {"effort", read_node, AT(effort), .kinds = FOR_STEP_LOOP},
    {"request", read_node, AT(request), .kinds = FOR_STEP_LOOP},
    {"fallback", read_node, AT(fallback), .kinds = FOR_STEP_LOOP},
    {"max_tokens", read_tokens, AT(model.max_tokens), .kinds = FOR_STEP_LOOP},
    {"temperature", read_temperature, AT(model.temperature), .kinds = FOR_STEP_LOOP},
    {"preset", read_preset, AT(agent.preset), .kinds = FOR_MODEL},
    {"tools", read_tool_names, AT(agent.tools), .kinds = FOR_MODEL},
    {"delegates", read_node, AT(delegates), .kinds = FOR_MODEL},
    {"max_delegations", read_max_steps, AT(agent.max_delegations), .kinds = FOR_MODEL},
    {"handoffs", read_node, AT(handoffs), .kinds = FOR_MODEL},
    {"allow", read_node, AT(allow), .kinds = FOR_MODEL_OR_CLAUDE | FOR_EXTERNAL},
    {"deny", read_node, AT(deny), .kinds = FOR_MODEL_OR_CLAUDE | FOR_EXTERNAL},
    {"max_steps", read_max_steps, AT(agent.max_steps), .kinds = FOR_STEP_LOOP},
    {"context_tokens", read_tokens, AT(agent.context_tokens), .kinds = FOR_STEP_LOOP},
    {"context", read_context_mode, AT(agent.context), .kinds = FOR_STEP_LOOP},
    {"output_schema", read_schema, AT(agent.output_schema), .kinds = FOR_STEP_LOOP | FOR_COMMAND},
    {"reasoning", read_reasoning, AT(agent.reasoning), .kinds = FOR_MODEL},
    {"plan", read_bool, AT(agent.plan), .kinds = FOR_STEP_LOOP},
    {"keep_turns", read_keep_turns, AT(agent.keep_turns), .kinds = FOR_MODEL},
    {"max_turns", read_max_turns, AT(agent.max_turns), .kinds = FOR_MODEL_OR_CLAUDE},
    {"every", read_every, AT(agent.every_ms), .kinds = FOR_MODEL_OR_CLAUDE},
    {"claude_code", read_node, AT(claude_node), .kinds = FOR_CLAUDE_CODE, .reads_null = true},
    {"command", read_argv_template, AT(command.argv), .kinds = FOR_COMMAND, .reads_null = true},
    {"may_fail", read_bool, AT(agent.may_fail), .kinds = FOR_COMMAND},
    {"input", read_input, AT(agent.input_json), .kinds = FOR_COMMAND},
    {"idempotent", read_bool, AT(command.idempotent), .kinds = FOR_PROGRAM | FOR_EXTERNAL},
    {"env", read_variables, AT(command.env), .kinds = FOR_PROGRAM},
    {"external", read_service, AT(external.service), .kinds = FOR_EXTERNAL, .reads_null = true},
    {"sandbox", read_sandbox, AT(sandbox), .kinds = FOR_MODEL | FOR_PROGRAM, .reads_null = true},
    {"pipeline", read_text, AT(pipeline_file), .kinds = FOR_PIPELINE},
    {"with", read_node, AT(with), .kinds = FOR_PIPELINE},
    {"tags", read_tags, AT(agent.tags), .kinds = FOR_ACTOR},
    {"timeout_s", read_seconds, AT(agent.timeout_ms), .kinds = FOR_ACTOR},
    {0},
};

static const struct kind_syntax *kind_written_in(const struct node *node)
{
    const struct kind_syntax *kind = kinds;
    while (kind->marker && !node_member(node, kind->marker))
        kind++;
    return kind;
}

/* After map_keys_read, so that a mistyped "command" is reported as that. */
static int check_keys_apply(struct loader *loader, const struct node *node,
                            const struct kind_syntax *kind)
{
    EACH (member, node->children) {
        unsigned owners = map_keys_find(agent_keys, member->key)->kinds;
        if (!owners || owners & kind->bit)
            continue;
        const struct kind_syntax *owner = kinds;
        while (!(owner->bit & (owners & FOR_MODEL ? FOR_MODEL : owners)))
            owner++;
        return loader_fail(
            loader, member, "\"%s\" is a key of %s, but \"%s\" is %s; remove it, or %s \"%s\"",
            member->key, owner->label, node->key, kind->label, kind->marker ? "remove" : "add",
            kind->marker ? kind->marker : owner->marker);
    }
    return 0;
}

static int read_agent(struct loader *loader, const struct node *node, struct draft *draft)
{
    if (check_name(loader, node, "agent", node->key) < 0)
        return -1;
    const struct kind_syntax *kind = kind_written_in(node);
    draft->agent = (struct agent){.name = node->key, .timeout_ms = kind->timeout_ms};
    g_autofree char *what = g_strdup_printf("agent \"%s\"", node->key);
    if (map_keys_read(loader, node, agent_keys, what, draft) < 0 ||
        check_keys_apply(loader, node, kind) < 0 ||
        templates_read_agent(loader, node, &draft->agent, &draft->command) < 0)
        return -1;
    draft->choice.effort = draft->effort ? draft->effort : draft->choice.effort;
    draft->choice.request = draft->request ? draft->request : draft->choice.request;
    return kind->finish(loader, node, draft);
}

int agents_read(struct loader *loader, const struct node *agents, const struct node *model)
{
    struct model_choice defaults = {0};
    if (model_choice_read_default(loader, model, &defaults) < 0 ||
        expect_map(loader, agents, "{writer: {instructions: Be brief.}}") < 0)
        return -1;
    size_t bytes = 0;
    EACH (node, agents->children) {
        struct draft *draft = loader_new(loader, struct draft, 1);
        draft->choice = defaults;
        if (read_agent(loader, node, draft) < 0)
            return -1;
        /* Each agent carries its provider, so a small file can make a vast pipeline: stop early. */
        bytes += shape_packed_size(agent_shape(), &draft->agent);
        if (loader_check_size(loader, node, bytes) < 0)
            return -1;
        g_tree_insert(loader->agents, (char *)node->key, &draft->agent);
    }
    return 0;
}
