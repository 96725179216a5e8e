#include "common/pipeline/gate.h"

#include "common/pipeline/builtin_tools.h"

static const struct tool *source_of(const struct agent *agent, const struct action *action)
{
    EACH (tool, agent->tools)
        if (g_strcmp0(tool->name, action->source) == 0)
            return tool;
    return NULL;
}

static bool matches(struct texts patterns, const struct action *action)
{
    EACH (pattern, patterns)
        if (g_pattern_match_simple(*pattern, action->tool))
            return true;
    return false;
}

enum gate gate_of(const struct agent *agent, const struct action *action)
{
    const struct tool *tool = source_of(agent, action);
    if ((!tool && !agent->claude_code && !agent->external) || matches(agent->deny, action))
        return GATE_DENY;
    return (tool && tool_has_trait(tool, TOOL_HARMLESS)) || matches(agent->allow, action)
               ? GATE_ALLOW
               : GATE_ASK;
}

bool gate_may_repeat(const struct agent *agent, const struct action *action)
{
    const struct tool *tool = source_of(agent, action);
    if (agent->external)
        return agent->external->idempotent;
    return tool && (tool->idempotent || tool_has_trait(tool, TOOL_REPEATABLE));
}

const char *outcome_opening(enum outcome outcome)
{
    static const char *const openings[] = {
        [OUTCOME_OK] = "",
        [OUTCOME_FAILED] = "Failed: ",
        [OUTCOME_DENIED] = "Denied, not run: ",
        [OUTCOME_UNKNOWN] = "Interrupted: the outcome is unknown, and it may have had effects. "};
    return openings[outcome];
}

const struct reply *decision_as_reply(const struct decision *decision, struct arena *arena)
{
    struct tool_call *calls = arena_new(arena, struct tool_call, decision->actions.count);
    struct reply *reply = arena_new(arena, struct reply, 1);
    *reply = (struct reply){decision->answer ? decision->answer : "",
                            decision->actions.count ? STOP_TOOL_CALLS : STOP_END,
                            {calls, 0}};
    EACH (action, decision->actions)
        calls[reply->calls.count++] =
            (struct tool_call){action->id, action->tool, action->arguments};
    return reply;
}
