#include "common/pipeline/gate.h"

#include <string.h>

#include "common/base/json.h"
#include "common/base/limits.h"
#include "common/pipeline/builtin_tools.h"
#include "common/pipeline/command_rules.h"

const struct tool *action_tool(const struct agent *agent, const struct action *action)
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

/* `otherwise` is the gate of the tool as a whole. */
static enum gate gate_of_command(const struct agent *agent, const struct action *action,
                                 enum gate otherwise)
{
    g_autoptr(Arena) arena = arena_create();
    struct command_rules allowed = command_rules_for(agent->allow, action->tool, arena);
    struct command_rules denied = command_rules_for(agent->deny, action->tool, arena);
    if (!allowed.count && !denied.count)
        return otherwise;
    g_autoptr(json_t) arguments = json_read(action->arguments, JSON_REJECT_DUPLICATES, NULL);
    const char *command = json_string_value(json_object_get(arguments, "command"));
    if (!command || strlen(command) > SHELL_COMMAND_BYTES_MAX)
        return GATE_ASK;
    struct shell_line line = shell_line_parse(command, arena);
    enum rule_hit hit = command_rules_hit(denied, line);
    if (hit != RULE_MISSED)
        return hit == RULE_HIT ? GATE_DENY : GATE_ASK;
    return command_rules_cover(allowed, line) ? GATE_ALLOW : otherwise;
}

enum gate gate_of(const struct agent *agent, const struct action *action)
{
    const struct tool *tool = action_tool(agent, action);
    if ((!tool && !agent->claude_code && !agent->external) || matches(agent->deny, action))
        return GATE_DENY;
    /* A delegate's or a receiver's own gates apply to what it does. */
    bool is_free = (tool && (tool->target || tool_has_trait(tool, TOOL_HARMLESS))) ||
                   matches(agent->allow, action);
    enum gate gate = is_free ? GATE_ALLOW : GATE_ASK;
    if (tool && tool_has_trait(tool, TOOL_TAKES_COMMAND) && action->arguments)
        return gate_of_command(agent, action, gate);
    return gate;
}

bool gate_may_repeat(const struct agent *agent, const struct action *action)
{
    const struct tool *tool = action_tool(agent, action);
    if (agent->external)
        return agent->external->idempotent;
    return tool && (tool->idempotent || tool_has_trait(tool, TOOL_REPEATABLE));
}

bool action_is_concurrent(const struct agent *agent, const struct action *action)
{
    const struct tool *tool = action_tool(agent, action);
    return tool &&
           (tool->parallel || tool->kind == TOOL_DELEGATE || tool_has_trait(tool, TOOL_ONLY_READS));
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
