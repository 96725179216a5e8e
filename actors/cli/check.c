/* check.c - `troupe check`: what a pipeline would do, without doing it. */
#include "actors/cli/commands.h"

#include <inttypes.h>

#include "actors/cli/describe.h"
#include "actors/cli/drawing.h"
#include "actors/cli/print.h"
#include "actors/cli/setup.h"
#include "actors/cli/table.h"
#include "actors/kinds/agent/estimate.h"
#include "actors/kinds/agent/reasoning.h"
#include "actors/loader/catalogue.h"
#include "actors/loader/providers.h"
#include "actors/tools/offers.h"
#include "common/base/clock.h"
#include "common/base/money.h"
#include "common/pipeline/default_budget.h"
#include "common/pipeline/gate.h"
#include "common/pipeline/pipeline.h"
#include "common/pipeline/pricing.h"

#define COMMAND_COLUMNS 48
#define LAST_DAY_NOTICE_MS ((int64_t)60 * 24 * 60 * 60 * 1000)

struct drawing {
    const struct pipeline *pipeline;
    GPtrArray *cells;
    GHashTable *unfolded; /* the participants whose steps and targets have been drawn */
    struct arena *arena;
};

/* The amount reserved for a call with an empty conversation and no MCP tools. Each byte of either
 * would add one token. */
static struct maybe_int reservation_for(const struct agent *agent, const struct model *model,
                                        int64_t max_tokens)
{
    g_autoptr(Arena) arena = arena_create();
    struct tool_offer *offers = arena_new(arena, struct tool_offer, agent->tools.count);
    size_t count = 0;
    EACH (tool, agent->tools)
        count += offer_of(tool, &offers[count]);
    struct prompt prompt =
        reasoner_of(agent)->base_prompt(agent, (struct tool_offer_list){offers, count}, arena);
    prompt.entries = (struct entry_list){&(struct entry){.role = ROLE_USER}, 1};
    return pricing_worst_case(model, estimate_tokens_at_most(&prompt, 0), max_tokens);
}

static struct maybe_int first_reservation(const struct agent *agent)
{
    return reservation_for(agent, agent->model, agent->model->max_tokens);
}

static const char *model_reference(const struct model *model, struct arena *arena)
{
    return arena_printf(arena, "%s/%s", model->provider->name, model->name);
}

static void print_tools(const struct agent *agent)
{
    static const char *const gates[] = {
        [GATE_ALLOW] = "", [GATE_ASK] = " (asks)", [GATE_DENY] = " (denied)"};
    if (!agent->tools.count)
        return;
    print(stdout, PLAIN, "\n%s has", agent->name);
    EACH (tool, agent->tools) {
        g_autofree char *name = g_strconcat(tool->name, tool->kind == TOOL_MCP ? "__*" : "", NULL);
        print(stdout, PLAIN, " %s%s%s", name,
              gates[gate_of(agent, &(struct action){.tool = name, .source = tool->name})],
              tool == &agent->tools.items[agent->tools.count - 1] ? "\n" : ",");
    }
}

static const char *describe_type(const struct input *input, struct arena *arena)
{
    g_autoptr(json_t) schema = input->is_file ? NULL : json_read(input->schema, 0, NULL);
    const char *type = json_string_value(json_object_get(schema, "type"));
    if (input->is_file || (type && !json_object_get(schema, "enum")))
        return input->is_file ? "file" : arena_text(arena, type);
    json_object_del(schema, "default");
    json_object_del(schema, "description");
    return one_line(arena_adopt(arena, json_write(schema, JSON_COMPACT)), COMMAND_COLUMNS, arena);
}

static void print_inputs(const struct pipeline *pipeline, struct arena *arena)
{
    if (!pipeline->inputs.count)
        return;
    g_autoptr(GPtrArray) cells = g_ptr_array_new();
    table_add(cells, "INPUT", "TYPE", "DEFAULT", "DESCRIPTION");
    EACH (input, pipeline->inputs) {
        const char *without = input->is_optional ? "(not used)" : "(required)";
        table_add(cells, input->name, describe_type(input, arena),
                  input->default_value ? one_line(input->default_value, COMMAND_COLUMNS, arena)
                                       : without,
                  input->description ? one_line(input->description, COMMAND_COLUMNS, arena) : "");
    }
    print(stdout, PLAIN, "\n");
    table_print(cells, 4);
}

static const char *describe_work(const struct agent *agent, struct arena *arena)
{
    if (agent->applies_patch)
        return "git apply";
    if (agent->external)
        return arena_printf(arena, "the service %s", agent->external->service);
    if (agent->pipeline)
        return "a pipeline";
    if (agent->model)
        return model_reference(agent->model, arena);
    g_autoptr(GString) words = g_string_new("$");
    EACH (word, agent->command->argv) {
        g_autofree char *base = g_path_get_basename(*word);
        g_string_append_printf(words, " %s", **word == '/' ? base : *word);
    }
    return one_line(words->str, COMMAND_COLUMNS, arena);
}

static const char *describe_reservation(const struct agent *agent, struct arena *arena)
{
    if (!agent->model)
        return NULL;
    struct maybe_int nanousd = first_reservation(agent);
    const char *unknown = agent->model->rates.count ? "no known limit" : "no known price";
    return arena_printf(arena, "%s (max_tokens %" PRId64 "%s)",
                        nanousd.known ? money_format(nanousd.value).text : unknown,
                        agent->model->max_tokens,
                        agent->model->uncapped_reasoning ? ", plus reasoning" : "");
}

static const char *describe_settings(const struct agent *agent, struct arena *arena)
{
    const char *settings[6 + FALLBACKS_MAX] = {0};
    size_t count = 0;
    if (agent->model && agent->model->effort)
        settings[count++] = arena_printf(arena, "effort %s", effort_names[agent->model->effort]);
    EACH (fallback, agent->fallbacks)
        settings[count++] = arena_printf(
            arena, "%s %s", fallback == agent->fallbacks.items ? "falls back to" : "then",
            model_reference(fallback, arena));
    if (agent->approve)
        settings[count++] = "reply needs approval";
    if (agent->may_fail)
        settings[count++] = "may fail";
    if (agent->plan)
        settings[count++] = "plans need approval";
    if (agent->every_ms)
        settings[count++] =
            arena_printf(arena, "every %s", describe_duration(agent->every_ms, arena));
    return arena_adopt(arena, g_strjoinv(", ", (char **)settings));
}

static void warn_unless_affordable(const struct agent *agent, const struct model *model,
                                   int64_t max_nanousd, struct arena *arena)
{
    int64_t least = model->least_max_tokens ? model->least_max_tokens : model->max_tokens;
    if (reservation_for(agent, model, least).value <= max_nanousd)
        return;
    print(stdout, RED, "No call of %s%s fits that: %s, or raise the budget.\n", agent->name,
          model == agent->model ? "" : arena_printf(arena, " to %s", model_reference(model, arena)),
          pricing_how_to_hold_less(model, arena));
}

static void print_default_budget(const struct pipeline *pipeline, struct arena *arena)
{
    bool has_ceiling = pipeline->budget && pipeline->budget->max_nanousd.known;
    bool is_endless = !has_ceiling && pipeline_repeats_without_end(pipeline);
    const struct pipeline *bounded = pipeline_on_default_budget(pipeline, arena);
    if (bounded == pipeline || !(is_endless || pipeline->triggers))
        return;
    struct budget_terms terms = default_budget_terms(bounded);
    print(stdout, PLAIN, "\n%s, it draws on the budget %s, which starts at %s a day.\n",
          is_endless ? "With no other ceiling" : "When served", terms.name,
          money_format(terms.max_nanousd).text);
}

static void print_budget(const struct pipeline *pipeline, struct arena *arena)
{
    const struct pipeline_budget *budget = pipeline->budget;
    print_default_budget(pipeline, arena);
    if (budget && budget->shared)
        print(stdout, PLAIN, "\nIt draws on the shared budget %s.\n", budget->shared);
    if (!budget || !budget->max_nanousd.known)
        return;
    print(stdout, PLAIN, "\nEach run may spend %s.\n",
          money_format(budget->max_nanousd.value).text);
    EACH (agent, pipeline->agents)
        for (size_t i = 0; agent_model(agent, i); i++)
            warn_unless_affordable(agent, agent_model(agent, i), budget->max_nanousd.value, arena);
}

/* NULL if the catalogue knows of no end that is near. */
static const char *describe_end(const struct catalogue_model *model, struct arena *arena)
{
    int64_t now_ms = clock_wall_ms();
    if (!model->last_day)
        return model->is_deprecated ? "is deprecated" : NULL;
    if (catalogue_has_ended(model, catalogue_day(now_ms, arena)))
        return arena_printf(arena, "ended on %s", model->last_day);
    if (catalogue_has_ended(model, catalogue_day(now_ms + LAST_DAY_NOTICE_MS, arena)))
        return arena_printf(arena, "ends on %s", model->last_day);
    return NULL;
}

static void warn_if_ending(const struct model *model, GHashTable *seen, struct arena *arena)
{
    const struct catalogue_model *known =
        catalogue_find(provider_vendor(model->provider), model->name);
    const char *end = known ? describe_end(known, arena) : NULL;
    if (!end || !g_hash_table_add(seen, (void *)known))
        return;
    print(stderr, RED, "warning: %s %s; %s\n", model_reference(model, arena), end,
          known->successor ? arena_printf(arena, "its successor is %s", known->successor)
                           : "`troupe models` lists others");
}

static void warn_of_ending_models(const struct pipeline *pipeline, struct arena *arena)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    EACH (agent, pipeline->agents)
        for (size_t i = 0; agent_model(agent, i); i++)
            warn_if_ending(agent_model(agent, i), seen, arena);
}

static void add_caption(struct drawing *drawing, int indent, const char *caption)
{
    table_add(drawing->cells, arena_printf(drawing->arena, "%*s%s", indent, "", caption), "", "",
              "", "");
}

static void draw(struct drawing *drawing, const struct step *step, int indent);

static void draw_agent(struct drawing *drawing, const char *lead, const char *name,
                       enum output_kind yields, int indent)
{
    struct arena *arena = drawing->arena;
    const struct agent *agent = pipeline_agent(drawing->pipeline, name);
    table_add(drawing->cells, arena_printf(arena, "%*s%s %s", indent, "", lead, name),
              describe_work(agent, arena), describe_reservation(agent, arena),
              output_kind_names[yields], describe_settings(agent, arena));
    if (!g_hash_table_add(drawing->unfolded, (void *)agent))
        return;
    if (agent->pipeline)
        draw(drawing, agent->pipeline->flow, indent + 2);
    EACH (tool, agent->tools)
        if (tool->target)
            draw_agent(drawing, arena_printf(arena, "↳ %s", drawing_relation(tool)), tool->target,
                       OUTPUT_NONE, indent + 2);
}

static void draw(struct drawing *drawing, const struct step *step, int indent)
{
    struct arena *arena = drawing->arena;
    if (step->kind == STEP_AGENT) {
        draw_agent(drawing, "→", step->agent, step->yields, indent);
        return;
    }
    if (step->kind != STEP_SEQUENCE) {
        add_caption(drawing, indent, arena_printf(arena, "→ %s", drawing_caption(step, arena)));
        indent += 2;
    }
    EACH (child, step->steps) {
        bool is_case = step->kind == STEP_ROUTE;
        bool is_headed = is_case || (step->kind == STEP_PARALLEL && child->kind == STEP_SEQUENCE);
        if (is_headed)
            add_caption(drawing, indent,
                        is_case ? arena_printf(arena, "%s:",
                                               child->label
                                                   ? one_line(child->label, COMMAND_COLUMNS, arena)
                                                   : "otherwise")
                                : "in order:");
        draw(drawing, child, indent + (is_headed ? 2 : 0));
    }
}

static void print_as_json(const struct pipeline *pipeline, const char *workspace)
{
    json_t *reservations = json_object();
    EACH (agent, pipeline->agents) {
        struct maybe_int nanousd = agent->model ? first_reservation(agent) : known_int(0);
        json_object_set_new(reservations, agent->name,
                            nanousd.known ? json_real(money_to_usd(nanousd.value)) : json_null());
    }
    print_json(json_pack("{sososs*}", "pipeline", shape_to_json(pipeline_shape(), pipeline),
                         "first_reservation_usd", reservations, "workspace", workspace));
}

/* With --for COMMAND, the pipeline is loaded and checked exactly as that command would do it. */
static const struct pipeline *load(const struct options *options, struct msg_submit *submit,
                                   struct arena *arena, struct error *err)
{
    bool for_chat = g_strcmp0(options->purpose, "chat") == 0;
    enum purpose purpose = for_chat ? FOR_CONVERSATION : FOR_PIPELINE;
    if (options->agent && !for_chat)
        error_set(err, "--agent goes with --for chat");
    else if (for_chat || g_strcmp0(options->purpose, "run") == 0)
        return setup_submission(purpose, options, submit, arena, err) < 0 ? NULL : submit->pipeline;
    else if (options->purpose || options->workspace)
        error_set(err, "give --for run or --for chat");
    else
        return setup_pipeline(options->operands.items[0], purpose, options, arena, err);
    return NULL;
}

int cli_check(const struct options *options, struct arena *arena)
{
    struct error err;
    struct msg_submit submit = {0};
    const struct pipeline *pipeline = load(options, &submit, arena, &err);
    if (!pipeline)
        return complain(EXIT_USAGE, "%s", err.text);
    if (options->json) {
        print_as_json(pipeline, submit.workspace);
    } else if (options->mermaid) {
        drawing_print_mermaid(pipeline);
    } else {
        g_autoptr(GPtrArray) cells = g_ptr_array_new();
        table_add(cells, "FLOW", "RUNS", "FIRST RESERVATION", "YIELDS", "NOTES");
        g_autoptr(GHashTable) unfolded = g_hash_table_new(NULL, NULL);
        draw(&(struct drawing){pipeline, cells, unfolded, arena}, pipeline->flow, 0);
        print(stdout, PLAIN, "%s is valid.\n\n", pipeline->name);
        table_print(cells, 5);
        print_inputs(pipeline, arena);
        EACH (agent, pipeline->agents)
            print_tools(agent);
        print_budget(pipeline, arena);
    }
    warn_of_ending_models(pipeline, arena);
    /* Not an error: files are often checked where there are no keys. */
    if (submission_check_variables(pipeline, &err) < 0)
        print(stderr, DIM, "note: %s\n", err.text);
    return EXIT_DONE;
}
