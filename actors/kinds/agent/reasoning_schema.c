/* reasoning_schema.c - schema-guided reasoning, for models that have structured output but no tool
 * calling. The order of the fields makes the model take stock and plan before it acts. */
#include "actors/kinds/agent/reasoning.h"

#include <inttypes.h>

#include "actors/kinds/agent/model_text.h"
#include "common/base/text.h"
#include "common/protocol/shape_json.h"
#include "common/schema/nest.h"

#define GUIDE                                                                                      \
    "Work in steps. Each of your replies is one JSON object:\n"                                    \
    "- \"situation\": what you know so far, briefly\n"                                             \
    "- \"task\": the steps that remain\n"                                                          \
    "- \"actions\": the tools to call now; their results come in the next message\n"               \
    "- \"completed\": true only when you need no more results and can answer\n"                    \
    "- \"answer\": your final answer when completed, and otherwise \"\""

static char *compact(const json_t *value, struct arena *arena)
{
    return arena_adopt(arena, json_write(value, JSON_COMPACT));
}

/* Takes the properties, and requires all of them: strict modes accept nothing else. */
static json_t *object_of(json_t *properties)
{
    json_t *required = json_array();
    const char *key;
    json_t *value;
    json_object_foreach (properties, key, value)
        json_array_append_new(required, json_string(key));
    return json_pack("{ss so so sb}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

static json_t *actions_schema(struct tool_offer_list tools)
{
    if (!tools.count)
        return json_pack("{ss so si}", "type", "array", "items", object_of(json_object()),
                         "maxItems", 0);
    json_t *choices = json_array();
    for (size_t i = 0; i < tools.count; i++) {
        g_autofree char *location =
            g_strdup_printf("#/properties/actions/items/anyOf/%zu/properties/arguments", i);
        json_array_append_new(
            choices, object_of(json_pack("{s{ss s[s]} so}", "tool", "type", "string", "enum",
                                         tools.items[i].name, "arguments",
                                         schema_nested(tools.items[i].parameters, location))));
    }
    return json_pack("{ss s{so}}", "type", "array", "items", "anyOf", choices);
}

static const char *step_schema(const struct agent *agent, struct tool_offer_list tools,
                               struct arena *arena)
{
    json_t *answer = json_pack("{ss}", "type", "string");
    if (agent->output_schema)
        answer =
            json_pack("{s[oo]}", "anyOf",
                      schema_nested(agent->output_schema, "#/properties/answer/anyOf/0"), answer);
    g_autoptr(json_t) schema = object_of(
        json_pack("{s{ss} s{ss s{ss}} so s{ss} so}", "situation", "type", "string", "task", "type",
                  "array", "items", "type", "string", "actions", actions_schema(tools), "completed",
                  "type", "boolean", "answer", answer));
    return compact(schema, arena);
}

static struct prompt base_prompt(const struct agent *agent, struct tool_offer_list tools,
                                 struct arena *arena)
{
    GString *text = g_string_new(agent->instructions);
    g_string_append_printf(text, "%s" GUIDE, text->len ? "\n\n" : "");
    if (agent->output_schema)
        g_string_append(text, "\nThe final answer is not text: it must follow the first schema "
                              "given for \"answer\".");
    if (tools.count)
        g_string_append(text, "\n\nTools:");
    EACH (tool, tools)
        g_string_append_printf(text, "\n- %s: %s", tool->name,
                               tool->description ? tool->description : "");
    return (struct prompt){.instructions = arena_adopt(arena, g_string_free(text, FALSE)),
                           .reply_schema = step_schema(agent, tools, arena)};
}

/* With schema reasoning the provider has seen no tool calls, so their results are sent as user
 * messages. */
static struct entry_list format_transcript(struct entry_list transcript, struct arena *arena)
{
    struct entry *entries = arena_new(arena, struct entry, transcript.count);
    const struct action *action = NULL;
    for (size_t i = 0; i < transcript.count; i++) {
        entries[i] = transcript.items[i];
        if (entries[i].decision)
            action = entries[i].decision->actions.items;
        if (entries[i].role == ROLE_TOOL && action)
            entries[i] = (struct entry){
                .role = ROLE_USER,
                .text = arena_printf(arena, "Result of %s:\n%s", action++->tool, entries[i].text),
                .attachments = entries[i].attachments};
    }
    return (struct entry_list){entries, transcript.count};
}

static int read_actions(const json_t *list, int64_t step, struct decision *decision,
                        struct arena *arena, struct error *err)
{
    if (!json_is_array(list))
        return error_set(err, "\"actions\" must be a list");
    struct action *actions = arena_new(arena, struct action, json_array_size(list));
    size_t i;
    json_t *item;
    json_array_foreach (list, i, item) {
        const char *tool = json_string_value(json_object_get(item, "tool"));
        const json_t *arguments = json_object_get(item, "arguments");
        if (!tool)
            return error_set(err, "each action must be {\"tool\": name, \"arguments\": {...}}");
        actions[i] = (struct action){.id = arena_printf(arena, "step%" PRId64 "-%zu", step, i + 1),
                                     .tool = arena_text(arena, tool),
                                     .arguments = arguments ? compact(arguments, arena) : "{}"};
    }
    decision->actions = (struct action_list){actions, json_array_size(list)};
    return 0;
}

static int read_step(const char *text, int64_t step, struct decision *decision, struct arena *arena,
                     struct error *err)
{
    g_autoptr(json_t) object = parse_model_json(text, NULL, arena, err);
    const json_t *completed = json_object_get(object, "completed");
    const json_t *answer = json_object_get(object, "answer");
    if (!object)
        return -1;
    if (!json_is_boolean(completed))
        return error_set(err, "it must be one object, with \"completed\" true or false");
    if (read_actions(json_object_get(object, "actions"), step, decision, arena, err) < 0)
        return -1;
    decision->completed = json_is_true(completed);
    if (!decision->completed)
        return 0;
    if (answer && !json_is_null(answer))
        decision->answer = json_is_string(answer)
                               ? arena_text(arena, json_string_value(answer))
                               : g_strchomp(arena_adopt(arena, json_to_line(answer)));
    return text_is_blank(decision->answer)
               ? error_set(err, "it is completed, but \"answer\" is empty")
               : 0;
}

static struct decision interpret(const struct reply *reply, int64_t step, struct arena *arena)
{
    struct decision decision = {0};
    struct error err;
    if (read_step(reply->text, step, &decision, arena, &err) < 0)
        return (struct decision){.fault = arena_text(arena, err.text)};
    return decision;
}

const struct reasoner schema_reasoner = {base_prompt, format_transcript, interpret};
