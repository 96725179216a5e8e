#include "actors/kinds/agent/reasoning.h"

const struct reasoner *reasoner_of(const struct agent *agent)
{
    return agent->reasoning == REASONING_SCHEMA ? &schema_reasoner : &native_reasoner;
}

struct prompt reasoning_base_prompt(const struct agent *agent, struct offered offered,
                                    struct arena *arena)
{
    struct agent instructed = *agent;
    if (offered.instructions)
        instructed.instructions = g_strchug(arena_printf(
            arena, "%s%s", agent->instructions ? agent->instructions : "", offered.instructions));
    return reasoner_of(agent)->base_prompt(&instructed, offered.tools, arena);
}

static struct prompt base_prompt(const struct agent *agent, struct tool_offer_list tools,
                                 UNUSED struct arena *arena)
{
    return (struct prompt){
        .instructions = agent->instructions, .tools = tools, .reply_schema = agent->output_schema};
}

static struct entry_list format_transcript(struct entry_list transcript, UNUSED struct arena *arena)
{
    return transcript;
}

static struct decision interpret(const struct reply *reply, UNUSED int64_t step,
                                 struct arena *arena)
{
    struct action *actions = arena_new(arena, struct action, reply->calls.count);
    for (size_t i = 0; i < reply->calls.count; i++) {
        const struct tool_call *call = &reply->calls.items[i];
        actions[i] = (struct action){call->id, call->name, call->arguments};
    }
    return (struct decision){.actions = {actions, reply->calls.count},
                             .completed = !reply->calls.count};
}

const struct reasoner native_reasoner = {base_prompt, format_transcript, interpret};
