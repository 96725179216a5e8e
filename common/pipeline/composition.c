#include "common/pipeline/composition.h"

#include <string.h>

#include "common/base/limits.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/pipeline.h"

bool agent_has_tool_of_kind(const struct agent *agent, enum tool_kind kind)
{
    EACH (tool, agent->tools)
        if (tool->kind == kind)
            return true;
    return false;
}

bool agent_uses_others(const struct agent *agent)
{
    return agent->pipeline || agent_has_tool_of_kind(agent, TOOL_DELEGATE) ||
           agent_has_tool_of_kind(agent, TOOL_HANDOFF);
}

const struct agent *composition_enclosing(const struct pipeline *pipeline,
                                          const struct agent *agent)
{
    g_autofree char *name = strchr(agent->name, '/') ? g_strdup(agent->name) : NULL;
    for (char *slash; name && (slash = strrchr(name, '/'));) {
        *slash = '\0';
        const struct agent *outer = pipeline_agent(pipeline, name);
        if (outer && outer->pipeline)
            return outer;
    }
    return NULL;
}

void composition_reach(const struct pipeline *pipeline, const struct agent *from, enum reach reach,
                       GHashTable *names)
{
    if (!from || !g_hash_table_add(names, (char *)from->name))
        return;
    EACH (tool, from->tools)
        if (tool->target && (reach == REACH_ALL || tool->kind == TOOL_HANDOFF) &&
            !g_hash_table_contains(names, tool->target))
            composition_reach(pipeline, pipeline_agent(pipeline, tool->target), reach, names);
    if (from->pipeline && reach == REACH_ALL)
        composition_reach_steps(pipeline, from->pipeline->flow, reach, names);
}

void composition_reach_steps(const struct pipeline *pipeline, const struct step *step,
                             enum reach reach, GHashTable *names)
{
    if (step->kind == STEP_AGENT)
        composition_reach(pipeline, pipeline_agent(pipeline, step->agent), reach, names);
    EACH (child, step->steps)
        composition_reach_steps(pipeline, child, reach, names);
}

GHashTable *composition_reached(const struct pipeline *pipeline, const char *from, enum reach reach)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    composition_reach(pipeline, pipeline_agent(pipeline, from), reach, names);
    return names;
}

static int check_target(const struct pipeline *pipeline, const struct agent *agent,
                        const struct tool *tool, struct error *err)
{
    const struct agent *target = pipeline_agent(pipeline, tool->target);
    if (!target)
        return error_set(err, "the tool '%s' of '%s' names no participant", tool->name,
                         agent->name);
    if (target->every_ms)
        return error_set(err, "'%s' has `every`, so it never ends, and cannot work for '%s'",
                         target->name, agent->name);
    if (tool->kind == TOOL_HANDOFF && target == agent)
        return error_set(err, "'%s' cannot hand over to itself", agent->name);
    if (tool->kind == TOOL_HANDOFF && !kind_of(target)->can_converse)
        return error_set(err,
                         "'%s' cannot hand over to '%s', which is a %s; delegate to it instead",
                         agent->name, target->name, kind_of(target)->name);
    return 0;
}

/* For each participant, how many levels can nest below it. */
struct depths {
    const struct pipeline *pipeline;
    int *below;
    const struct agent *grown; /* the last whose depth has grown in this round, or NULL */
};

static void deepen(struct depths *depths, const struct agent *agent, const char *name, int levels)
{
    const struct agent *agents = depths->pipeline->agents.items;
    const struct agent *other = pipeline_agent(depths->pipeline, name);
    int depth = other ? depths->below[other - agents] + levels : 0;
    if (depth > depths->below[agent - agents]) {
        depths->below[agent - agents] = depth;
        depths->grown = agent;
    }
}

static void deepen_by_steps(struct depths *depths, const struct agent *agent,
                            const struct step *step)
{
    if (step->kind == STEP_AGENT)
        deepen(depths, agent, step->agent, 1);
    EACH (child, step->steps)
        deepen_by_steps(depths, agent, child);
}

static int check_no_cycle(const struct pipeline *pipeline, const struct agent *agent,
                          struct error *err)
{
    if (!agent_has_tool_of_kind(agent, TOOL_DELEGATE))
        return 0;
    g_autoptr(GHashTable) reached = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (tool, agent->tools) {
        if (tool->kind == TOOL_DELEGATE)
            composition_reach(pipeline, pipeline_agent(pipeline, tool->target), REACH_ALL, reached);
        if (g_hash_table_contains(reached, agent->name))
            return error_set(err,
                             "'%s' delegates to '%s', which leads back to it: a cycle that could "
                             "delegate without end",
                             agent->name, tool->target);
    }
    return 0;
}

/* Depths only grow, so this ends once they stop growing or one has passed the limit. A receiver
 * stands at its giver's level. */
static int check_depths(const struct pipeline *pipeline, const struct agent **culprit,
                        struct error *err)
{
    g_autofree int *below = g_new0(int, pipeline->agents.count);
    struct depths depths = {pipeline, below};
    do {
        depths.grown = NULL;
        EACH (agent, pipeline->agents) {
            EACH (tool, agent->tools)
                if (tool->target)
                    deepen(&depths, agent, tool->target, tool->kind == TOOL_DELEGATE);
            if (agent->pipeline)
                deepen_by_steps(&depths, agent, agent->pipeline->flow);
            *culprit = agent;
            if (below[agent - pipeline->agents.items] > DELEGATION_DEPTH_MAX)
                return error_set(err, "delegates and pipelines nest more than %d deep below '%s'",
                                 DELEGATION_DEPTH_MAX, agent->name);
        }
    } while (depths.grown);
    return 0;
}

int composition_check(const struct pipeline *pipeline, const struct agent **culprit,
                      struct error *err)
{
    EACH (agent, pipeline->agents) {
        *culprit = agent;
        EACH (tool, agent->tools) {
            bool needs_target = tool->kind == TOOL_DELEGATE || tool->kind == TOOL_HANDOFF;
            if (tool->target && !needs_target)
                return error_set(err, "the tool '%s' cannot have a target", tool->name);
            if (needs_target && check_target(pipeline, agent, tool, err) < 0)
                return -1;
        }
    }
    EACH (agent, pipeline->agents)
        if (check_no_cycle(pipeline, *culprit = agent, err) < 0)
            return -1;
    return check_depths(pipeline, culprit, err);
}
