#include "actors/agent/reasoning.h"

#include <string.h>

#include "common/json.h"

#define FENCE "```"

const struct reasoner *reasoner_of(const struct agent *agent)
{
    return agent->reasoning == REASONING_SCHEMA ? &schema_reasoner : &native_reasoner;
}

json_t *parse_model_json(const char *text, const char **bare, struct arena *arena,
                         struct error *err)
{
    char *json = g_strstrip(arena_text(arena, text));
    char *first_line_end = strchr(json, '\n');
    if (g_str_has_prefix(json, FENCE) && first_line_end &&
        g_str_has_suffix(first_line_end, FENCE)) {
        json[strlen(json) - strlen(FENCE)] = '\0';
        json = g_strstrip(first_line_end);
    }
    if (bare)
        *bare = json;
    json_error_t problem;
    json_t *value = json_read(json, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    if (!value)
        error_set(err, "it is not valid JSON (%s)", problem.text);
    return value;
}

static struct prompt brief(const struct agent *agent, struct tool_offer_list tools,
                           UNUSED struct arena *arena)
{
    return (struct prompt){
        .instructions = agent->instructions, .tools = tools, .reply_schema = agent->output_schema};
}

static struct entry_list present(struct entry_list transcript, UNUSED struct arena *arena)
{
    return transcript;
}

static struct decision interpret(const struct reply *reply, UNUSED int64_t step,
                                 struct arena *arena)
{
    if (reply->phase == PHASE_COMMENTARY && !reply->calls.count)
        return (struct decision){
            .fault = "it has only commentary, with no tool call and no final answer"};
    struct action *actions = arena_new(arena, struct action, reply->calls.count);
    for (size_t i = 0; i < reply->calls.count; i++) {
        const struct tool_call *call = &reply->calls.items[i];
        actions[i] = (struct action){call->id, call->name, call->arguments};
    }
    return (struct decision){.actions = {actions, reply->calls.count},
                             .completed = !reply->calls.count};
}

const struct reasoner native_reasoner = {brief, present, interpret};
