/* pipelines.c - random pipelines, nested, of every kind of participant. */
#include "tests/sim/sim.h"

#include "common/base/money.h"

#define AGENTS_MAX 256
#define HELPERS_UNTIL 24 /* no agent gets helpers once there are this many */
#define HELPER_DEPTH_MAX 2
#define NESTING_MAX 2

struct inventor {
    struct world *world;
    struct agent *agents;
    size_t count;
    int helper_depth; /* how many delegates and sub-pipelines are around the step in hand */
};

static const struct command program = {{(const char *[]){"program"}, 1}};
static const struct command idempotent_program = {{(const char *[]){"program"}, 1},
                                                  .idempotent = true};

static const struct tool tools[] = {
    {"free", TOOL_COMMAND, .command = &program, .parallel = true},
    {"gated", TOOL_COMMAND, .command = &program, .parallel = true},
    {"idempotent", TOOL_COMMAND, .command = &program, .idempotent = true, .parallel = true},
    {"gated_idempotent", TOOL_COMMAND, .command = &program, .idempotent = true},
    {"ask_user", TOOL_BUILTIN},
    {"run_background", TOOL_BUILTIN},
    {"schedule_wakeup", TOOL_BUILTIN},
};
static const char *const allowed[] = {"free", "idempotent", "run_background"};

static const struct provider providers[] = {
    {"plain", API_OPENAI_CHAT, "http://plain", .idle_timeout_ms = 1, .retries = 1,
     .patience_ms = 15000},
    {"narrow", API_OPENAI_CHAT, "http://narrow", .max_concurrent = CONCURRENT_CALLS_MAX,
     .requests_per_minute = 300, .retries = 1, .retries_set = true},
};
static const struct rate rate = {0, NANOUSD_PER_USD, NANOUSD_PER_USD, NANOUSD_PER_USD,
                                 NANOUSD_PER_USD};

static const struct rate dear_rate = {0, 2 * NANOUSD_PER_USD, 2 * NANOUSD_PER_USD,
                                      2 * NANOUSD_PER_USD, 2 * NANOUSD_PER_USD};
static const struct provider spare = {"spare", API_OPENAI_CHAT, "http://spare", .retries = 1,
                                      .patience_ms = 15000};
static const struct model fallback = {&spare, "m", {&dear_rate, 1}, 100};

static void give_model(struct world *world, struct agent *agent)
{
    struct model model = {
        &providers[pick(world, 2)], "m", {&rate, 1}, chance(world, 5) ? 900 : 100};
    model.least_max_tokens = chance(world, 3) ? 50 : 0;
    if (model.provider == providers && chance(world, 3))
        agent->fallbacks = (struct model_list){&fallback, 1};
    agent->model = COPY(world->arena, model, &model);
    agent->reasoning = REASONING_TOOLS;
    agent->max_steps = 50;
    size_t first = (size_t)pick(world, G_N_ELEMENTS(tools));
    /* From either end, so that jobs and wakeups are as common as gated calls. */
    agent->tools = chance(world, 2)
                       ? (struct tool_list){tools, first}
                       : (struct tool_list){tools + first, G_N_ELEMENTS(tools) - first};
    agent->allow = (struct texts){allowed, G_N_ELEMENTS(allowed)};
    agent->plan = chance(world, 6);
}

static struct step invent_turn(struct inventor *inventor, bool must_talk);
static struct step invent_sequence(struct inventor *inventor, int nesting, bool ends_with_turn);

static const char *invent_helper(struct inventor *inventor, bool must_talk)
{
    inventor->helper_depth++;
    const char *name = invent_turn(inventor, must_talk).agent;
    inventor->helper_depth--;
    return name;
}

static void give_helpers(struct inventor *inventor, struct agent *agent)
{
    struct world *world = inventor->world;
    struct tool *all = arena_new(world->arena, struct tool, agent->tools.count + 2);
    size_t count = 0;
    EACH (tool, agent->tools)
        all[count++] = *tool;
    const char *delegate = invent_helper(inventor, false);
    all[count++] = (struct tool){"delegate", TOOL_DELEGATE, .target = delegate,
                                 .idempotent = inventor->agents[inventor->count - 1].model != NULL};
    if (!agent->approve && chance(world, 2))
        all[count++] =
            (struct tool){"handoff", TOOL_HANDOFF, .target = invent_helper(inventor, true)};
    agent->tools = (struct tool_list){all, count};
    agent->max_delegations = 3;
}

/* Only its last turn yields, so that its reply has every field that a flow may ask for. */
static const struct sub_pipeline *invent_sub_pipeline(struct inventor *inventor)
{
    static const struct input given = {"given", .schema = "{}"};
    inventor->helper_depth++;
    struct step flow = invent_sequence(inventor, NESTING_MAX - 1, true);
    inventor->helper_depth--;
    ((struct step *)&flow.steps.items[flow.steps.count - 1])->yields = OUTPUT_FINAL;
    struct sub_pipeline pipeline = {
        &flow, {&given, 1}, .with = "{\"given\":\"${{ inputs.given }}\"}"};
    return COPY(inventor->world->arena, sub_pipeline, &pipeline);
}

/* Names the agent. It comes after its own helpers, so the last in the list is the latest step's. */
static struct step add_agent(struct inventor *inventor, struct agent agent)
{
    struct world *world = inventor->world;
    agent.name = arena_printf(world->arena, "%s%zu", agent.approve ? "reviewed" : "agent",
                              inventor->count + 1);
    inventor->agents[inventor->count++] = agent;
    return (struct step){STEP_AGENT, agent.name,
                         .yields = (enum output_kind)pick(world, inventor->helper_depth ? 1 : 3)};
}

/* Each step has an agent of its own, so that the judge can tell any two calls apart. */
static struct step invent_turn(struct inventor *inventor, bool must_talk)
{
    static const struct claude_code claude_code = {200000};
    static const struct external external = {SERVICE};
    struct world *world = inventor->world;
    bool may_have_helpers =
        inventor->helper_depth < HELPER_DEPTH_MAX && inventor->count < HELPERS_UNTIL;
    struct agent *agent = &(struct agent){.timeout_ms = 20000};
    if (may_have_helpers && !must_talk && chance(world, 10)) {
        agent->pipeline = invent_sub_pipeline(inventor);
        return add_agent(inventor, *agent);
    }
    agent->approve = !must_talk && chance(world, 7);
    int kind = pick(world, must_talk ? 7 : 10);
    if (kind == 0 || kind == 7 || kind == 8)
        agent->command = kind == 8 ? &idempotent_program : &program;
    else if (kind == 9)
        agent->external = &external;
    else
        give_model(world, agent);
    agent->may_fail = (kind == 7 || kind == 8) && chance(world, 2);
    agent->has_templates = agent->model && chance(world, 2);
    agent->instructions = agent->has_templates ? "${{ inputs.given }}" : NULL;
    agent->claude_code = kind == 0 ? &claude_code : NULL;
    if (agent->model && may_have_helpers && chance(world, 3))
        give_helpers(inventor, agent);
    return add_agent(inventor, *agent);
}

/* It quotes an earlier reply, so that the judge can tell its items and rounds apart. */
static void give_prompt(struct inventor *inventor, const struct agent *earlier)
{
    struct arena *arena = inventor->world->arena;
    const char *status = arena_printf(arena, " exit=${{ agents.%s.exit }}", earlier->name);
    inventor->agents[inventor->count - 1].prompt =
        arena_printf(arena, "${{ inputs.given }}%s ${{ agents.%s.data }}",
                     earlier->may_fail ? status : "", earlier->name);
}

static struct step_list keep_steps(struct inventor *inventor, const struct step *steps,
                                   size_t count)
{
    return (struct step_list){
        (const void *)arena_bytes(inventor->world->arena, steps, count * sizeof *steps), count};
}

/* `decider` is the step just before it. */
static struct step invent_nested(struct inventor *inventor, int nesting, const char *decider)
{
    struct world *world = inventor->world;
    struct step step = {STEP_PARALLEL + pick(world, 4)};
    struct step children[3];
    size_t count =
        step.kind == STEP_PARALLEL || step.kind == STEP_ROUTE ? 2 + (size_t)pick(world, 2) : 1;
    for (size_t i = 0; i < count; i++) {
        children[i] = invent_sequence(inventor, nesting + 1, step.kind == STEP_REPEAT);
        if (step.kind == STEP_ROUTE && i + 1 < count)
            children[i].label = i ? "1" : "0";
    }
    step.steps = keep_steps(inventor, children, count);
    const struct agent *last = &inventor->agents[inventor->count - 1];
    if (step.kind == STEP_REPEAT && last->may_fail)
        return (struct step){STEP_REPEAT,         last->name,        "exit", "0", 3, true,
                             .steps = step.steps, .reads_exit = true};
    if (step.kind == STEP_REPEAT)
        return (struct step){STEP_REPEAT,
                             children->steps.items[children->steps.count - 1].agent,
                             "ok",
                             "true",
                             3,
                             true,
                             .steps = step.steps};
    if (step.kind != STEP_PARALLEL) {
        step.agent = decider;
        step.field = step.kind == STEP_ROUTE ? "case" : "items";
        step.jobs = 1 + pick(world, 3);
    }
    return step;
}

static struct step isolate(struct inventor *inventor, struct step body)
{
    const char *name = arena_printf(inventor->world->arena, "attempt%zu", inventor->count);
    return (struct step){STEP_ISOLATED, .steps = keep_steps(inventor, &body, 1), .name = name};
}

static struct step invent_apply(struct inventor *inventor, const char *name)
{
    struct step turn =
        add_agent(inventor, (struct agent){.timeout_ms = 20000, .applies_patch = true});
    return (struct step){STEP_APPLY, .steps = keep_steps(inventor, &turn, 1), .name = name};
}

static struct step invent_sequence(struct inventor *inventor, int nesting, bool ends_with_turn)
{
    struct world *world = inventor->world;
    struct step steps[4] = {invent_turn(inventor, false)};
    const struct agent *first = &inventor->agents[inventor->count - 1];
    size_t count = 1;
    if (nesting < NESTING_MAX && chance(world, 2 + 2 * nesting))
        steps[count++] = invent_nested(inventor, nesting, steps[0].agent);
    if (count > 1 && chance(world, 3)) {
        steps[1] = isolate(inventor, steps[1]);
        if (chance(world, 2))
            steps[count++] = invent_apply(inventor, steps[1].name);
    }
    if ((ends_with_turn && count > 1) || chance(world, 2 + nesting)) {
        steps[count++] = invent_turn(inventor, false);
        if (chance(world, 2) && !inventor->agents[inventor->count - 1].pipeline)
            give_prompt(inventor, first);
    }
    return (struct step){STEP_SEQUENCE, .steps = keep_steps(inventor, steps, count)};
}

struct maybe_int pipeline_invent_keep_turns(struct world *world)
{
    return chance(world, 2) ? known_int(pick(world, 3)) : (struct maybe_int){0};
}

const struct pipeline *pipeline_invent(struct world *world, bool for_conversation)
{
    static const char *const events[] = {"approval_requested", "run_paused", "run_finished"};
    static const struct agent notifier = {"notify", 20000, .command = &program};
    static const struct notify notify = {{events, G_N_ELEMENTS(events)}, &notifier};
    struct inventor inventor = {world, arena_new(world->arena, struct agent, AGENTS_MAX)};
    struct step flow =
        for_conversation ? invent_turn(&inventor, true) : invent_sequence(&inventor, 0, false);
    for (size_t i = 0; for_conversation && i < inventor.count; i++)
        if (inventor.agents[i].model)
            inventor.agents[i].keep_turns = pipeline_invent_keep_turns(world);
    if (!for_conversation && chance(world, 6))
        flow = isolate(&inventor, flow);
    struct pipeline_budget budget = {.warn_nanousd = known_int(300000), .shared = SHARED_BUDGET};
    struct pipeline pipeline = {"invented", NULL, {inventor.agents, inventor.count}, &flow};
    pipeline.inputs =
        (struct input_list){&(struct input){"given", .schema = "{}", .default_value = "0"}, 1};
    pipeline.task = "Work on ${{ inputs.given }}";
    pipeline.budget = chance(world, 4) ? NULL : &budget;
    pipeline.notify = chance(world, 3) ? &notify : NULL;
    return COPY(world->arena, pipeline, &pipeline);
}
