#include "common/gate.h"

static const struct tool *source_of(const struct agent *agent, const struct action *action)
{
    EACH (tool, agent->tools)
        if (g_strcmp0(tool->name, action->source) == 0)
            return tool;
    return NULL;
}

static bool only_reads(const struct tool *tool)
{
    static const char *const names[] = {"read_file", "list_files", "search_files", NULL};
    return tool->kind == TOOL_BUILTIN && g_strv_contains(names, tool->name);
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
    if (!tool || matches(agent->deny, action))
        return GATE_DENY;
    return only_reads(tool) || matches(agent->allow, action) ? GATE_ALLOW : GATE_ASK;
}

bool gate_may_repeat(const struct agent *agent, const struct action *action)
{
    const struct tool *tool = source_of(agent, action);
    return tool && (only_reads(tool) || tool->idempotent);
}
