/* builder.c - writes a pipeline file's JSON. All that the JSON can say is left to the loader. */
#include <math.h>
#include <string.h>

#include "actors/sdk/c/failure.h"
#include "actors/sdk/c/pipeline.h"
#include "common/protocol/shape_json.h"

#define LABEL "builder"

enum block_kind { BLOCK_STEPS, BLOCK_PARALLEL, BLOCK_ROUTE };

struct block {
    enum block_kind kind;
    json_t *body; /* part of the document: a list of steps, or a route's map */
};

struct troupe_builder {
    json_t *document, *steps;
    GArray *open;         /* struct block: `steps`, then those that have been begun in it */
    struct error mistake; /* the first, or empty */
};

#define NOTE_MISTAKE(builder, ...)                                                                 \
    ((void)(*(builder)->mistake.text || error_set(&(builder)->mistake, __VA_ARGS__)))

static json_t *text_value(struct troupe_builder *builder, const char *what, const char *text)
{
    struct troupe_error why;
    if (failure_check_text(&why, what, text) == 0)
        return json_string(text);
    NOTE_MISTAKE(builder, "%s", why.message);
    return json_null();
}

static json_t *parsed_value(struct troupe_builder *builder, const char *key, const char *json)
{
    json_error_t problem;
    json_t *value = json_read(json ? json : "", JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    if (!value)
        NOTE_MISTAKE(builder, "the value of %s is not JSON: %s", key ? key : "a key", problem.text);
    return value ? value : json_null();
}

/* Takes the value. */
static void put(struct troupe_builder *builder, json_t *map, const char *key, json_t *value)
{
    if (json_object_set_new(map, key, value) < 0)
        NOTE_MISTAKE(builder, "a name is missing or is not UTF-8, or its place is not a map");
}

struct troupe_builder *troupe_builder_create(const char *name)
{
    struct troupe_builder *builder = g_new0(struct troupe_builder, 1);
    builder->document =
        json_pack("{s:o,s:{}}", "name", text_value(builder, "the name", name), "agents");
    builder->steps = json_array();
    builder->open = g_array_new(FALSE, FALSE, sizeof(struct block));
    g_array_append_vals(builder->open, &(struct block){BLOCK_STEPS, builder->steps}, 1);
    return builder;
}

void troupe_builder_destroy(struct troupe_builder *builder)
{
    if (!builder)
        return;
    json_decref(builder->document);
    json_decref(builder->steps);
    g_array_unref(builder->open);
    g_free(builder);
}

/* The text was never seen by the builder's user, so its line number would only mislead. */
static const char *without_line_number(const char *reason)
{
    return g_str_has_prefix(reason, LABEL ":") ? strchr(reason, ' ') + 1 : reason;
}

struct troupe_pipeline *troupe_builder_build(const struct troupe_builder *builder,
                                             struct troupe_error *err)
{
    struct error cause = builder->mistake;
    if (!*cause.text && builder->open->len > 1)
        error_set(&cause, "a step was begun and not ended; call troupe_builder_end");
    g_autoptr(json_t) document = json_copy(builder->document);
    if (json_array_size(builder->steps))
        json_object_set(document, "steps", builder->steps);
    g_autofree char *text = json_to_line(document);
    struct troupe_pipeline *pipeline = *cause.text ? NULL : sdk_pipeline_read(LABEL, text, &cause);
    if (!pipeline)
        failure_set(err, TROUPE_ERROR_INVALID, "%s", without_line_number(cause.text));
    return pipeline;
}

void troupe_builder_model(struct troupe_builder *builder, const char *model)
{
    put(builder, builder->document, "model", text_value(builder, "the model", model));
}

void troupe_builder_budget(struct troupe_builder *builder, double max_usd, double warn_usd,
                           const char *shared)
{
    json_t *budget = json_object();
    if (!isfinite(max_usd) || !isfinite(warn_usd))
        NOTE_MISTAKE(builder, "a budget's amounts must be finite");
    /* A caller's remaining budget can be negative, and that must not be taken for no ceiling. */
    if (max_usd < 0)
        NOTE_MISTAKE(builder, "max_usd is negative; pass TROUPE_NO_MAX_USD for no ceiling");
    if (max_usd >= 0 && max_usd != TROUPE_NO_MAX_USD)
        put(builder, budget, "max_usd", json_real(max_usd));
    if (warn_usd >= 0)
        put(builder, budget, "warn_usd", json_real(warn_usd));
    if (shared)
        put(builder, budget, "shared", text_value(builder, "the budget's name", shared));
    put(builder, builder->document, "budget", budget);
}

void troupe_builder_set(struct troupe_builder *builder, const char *key, const char *json)
{
    put(builder, builder->document, key, parsed_value(builder, key, json));
}

/* Takes the value, which may be NULL. */
static void define(struct troupe_builder *builder, const char *name, const char *key, json_t *value)
{
    json_t *agents = json_object_get(builder->document, "agents");
    if (json_object_get(agents, name))
        NOTE_MISTAKE(builder, "duplicate participant \"%s\"; give each its own name", name);
    put(builder, agents, name, json_pack("{s:o*}", key, value));
}

void troupe_builder_agent(struct troupe_builder *builder, const char *name,
                          const char *instructions)
{
    define(builder, name, "instructions",
           instructions ? text_value(builder, "the instructions", instructions) : NULL);
}

void troupe_builder_command(struct troupe_builder *builder, const char *name,
                            const char *const *argv)
{
    json_t *words = json_array();
    for (; argv && *argv; argv++)
        json_array_append_new(words, text_value(builder, "a command's argument", *argv));
    define(builder, name, "command", words);
}

void troupe_builder_external(struct troupe_builder *builder, const char *name, const char *service)
{
    define(builder, name, "external", text_value(builder, "the service's name", service));
}

void troupe_builder_sub_pipeline(struct troupe_builder *builder, const char *name, const char *path)
{
    define(builder, name, "pipeline", text_value(builder, "the pipeline's path", path));
}

void troupe_builder_option(struct troupe_builder *builder, const char *participant, const char *key,
                           const char *json)
{
    json_t *agent = json_object_get(json_object_get(builder->document, "agents"), participant);
    if (agent)
        put(builder, agent, key, parsed_value(builder, key, json));
    else
        NOTE_MISTAKE(builder, "\"%s\" is given an option before it is defined",
                     participant ? participant : "");
}

static struct block innermost(const struct troupe_builder *builder)
{
    return g_array_index(builder->open, struct block, builder->open->len - 1);
}

/* Takes the step. */
static void add_step(struct troupe_builder *builder, json_t *step)
{
    if (json_array_append_new(innermost(builder).body, step) < 0)
        NOTE_MISTAKE(builder, "a route takes only cases; call troupe_builder_begin_case");
}

/* After a mistake the body may be gone, and nothing more is written anyway. */
static void open_block(struct troupe_builder *builder, enum block_kind kind, json_t *body)
{
    g_array_append_vals(builder->open, &(struct block){kind, *builder->mistake.text ? NULL : body},
                        1);
}

void troupe_builder_add(struct troupe_builder *builder, const char *participant)
{
    add_step(builder, text_value(builder, "a step's participant", participant));
}

void troupe_builder_participants(struct troupe_builder *builder, const char *const *participants)
{
    for (; participants && *participants; participants++)
        troupe_builder_add(builder, *participants);
}

void troupe_builder_begin_parallel(struct troupe_builder *builder)
{
    json_t *branches = json_array();
    add_step(builder, json_pack("{s:o}", "parallel", branches));
    open_block(builder, BLOCK_PARALLEL, branches);
}

void troupe_builder_begin_branch(struct troupe_builder *builder)
{
    if (innermost(builder).kind != BLOCK_PARALLEL)
        NOTE_MISTAKE(builder, "a branch belongs directly in a parallel");
    json_t *steps = json_array();
    add_step(builder, steps);
    open_block(builder, BLOCK_STEPS, steps);
}

static json_t *condition(struct troupe_builder *builder, const char *agent, const char *field)
{
    return json_pack("{s:o,s:o}", "agent", text_value(builder, "a step's agent", agent), "field",
                     text_value(builder, "a step's field", field));
}

/* Takes the settings. */
static void begin_with_steps(struct troupe_builder *builder, const char *kind, json_t *settings)
{
    json_t *steps = json_array();
    put(builder, settings, "steps", steps);
    add_step(builder, json_pack("{s:o}", kind, settings));
    open_block(builder, BLOCK_STEPS, steps);
}

void troupe_builder_begin_repeat(struct troupe_builder *builder, const char *agent,
                                 const char *field, const char *equals_json, int max,
                                 bool continue_at_max)
{
    json_t *until = condition(builder, agent, field);
    put(builder, until, "equals", parsed_value(builder, "equals", equals_json));
    begin_with_steps(builder, "repeat",
                     json_pack("{s:o,s:i,s:s}", "until", until, "max", max, "on_max",
                               continue_at_max ? "continue" : "fail"));
}

void troupe_builder_begin_for_each(struct troupe_builder *builder, const char *agent,
                                   const char *field, int jobs)
{
    json_t *settings = condition(builder, agent, field);
    if (jobs)
        put(builder, settings, "jobs", json_integer(jobs));
    begin_with_steps(builder, "for_each", settings);
}

void troupe_builder_begin_isolated(struct troupe_builder *builder, const char *name)
{
    begin_with_steps(builder, "isolated",
                     json_pack("{s:o}", "name", text_value(builder, "a step's name", name)));
}

void troupe_builder_apply(struct troupe_builder *builder, const char *name)
{
    add_step(builder, json_pack("{s:o}", "apply", text_value(builder, "a step's name", name)));
}

void troupe_builder_apply_chosen(struct troupe_builder *builder, const char *agent,
                                 const char *field)
{
    add_step(builder, json_pack("{s:o}", "apply", condition(builder, agent, field)));
}

void troupe_builder_begin_route(struct troupe_builder *builder, const char *agent,
                                const char *field)
{
    json_t *route = condition(builder, agent, field);
    put(builder, route, "cases", json_object());
    add_step(builder, json_pack("{s:o}", "route", route));
    open_block(builder, BLOCK_ROUTE, route);
}

void troupe_builder_begin_case(struct troupe_builder *builder, const char *label)
{
    struct block route = innermost(builder);
    json_t *map = label ? json_object_get(route.body, "cases") : route.body;
    const char *key = label ? label : "default";
    if (route.kind != BLOCK_ROUTE)
        NOTE_MISTAKE(builder, "a case belongs directly in a route");
    if (json_object_get(map, key))
        NOTE_MISTAKE(builder, "duplicate case \"%s\"; remove one", key);
    json_t *steps = json_array();
    put(builder, map, key, steps);
    open_block(builder, BLOCK_STEPS, steps);
}

void troupe_builder_end(struct troupe_builder *builder)
{
    if (builder->open->len > 1)
        g_array_set_size(builder->open, builder->open->len - 1);
    else
        NOTE_MISTAKE(builder, "troupe_builder_end has no step to end");
}

static void add_to_list(struct troupe_builder *builder, const char *key, const char *participant)
{
    if (!json_object_get(builder->document, key))
        put(builder, builder->document, key, json_array());
    if (json_array_append_new(json_object_get(builder->document, key),
                              text_value(builder, "a participant's name", participant)) < 0)
        NOTE_MISTAKE(builder, "%s has been set to something other than a list", key);
}

void troupe_builder_output_from(struct troupe_builder *builder, const char *participant)
{
    add_to_list(builder, "output_from", participant);
}

void troupe_builder_intermediate_output_from(struct troupe_builder *builder,
                                             const char *participant)
{
    add_to_list(builder, "intermediate_output_from", participant);
}

void troupe_builder_approve(struct troupe_builder *builder, const char *participant)
{
    if (!participant)
        put(builder, builder->document, "approve", json_true());
    else if (!json_is_true(json_object_get(builder->document, "approve")))
        add_to_list(builder, "approve", participant);
}
