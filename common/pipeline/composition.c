#include "common/pipeline/composition.h"

#include "common/base/limits.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/pipeline.h"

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

static void reach(struct depths *depths, const struct agent *agent, const char *name, int levels)
{
    const struct agent *agents = depths->pipeline->agents.items;
    const struct agent *other = pipeline_agent(depths->pipeline, name);
    int depth = other ? depths->below[other - agents] + levels : 0;
    if (depth > depths->below[agent - agents]) {
        depths->below[agent - agents] = depth;
        depths->grown = agent;
    }
}

static void reach_steps(struct depths *depths, const struct agent *agent, const struct step *step)
{
    if (step->kind == STEP_AGENT)
        reach(depths, agent, step->agent, 1);
    EACH (child, step->steps)
        reach_steps(depths, agent, child);
}

static bool leads_to(const struct pipeline *pipeline, const struct agent *from,
                     const struct agent *goal, bool *seen)
{
    if (from == goal)
        return true;
    if (seen[from - pipeline->agents.items])
        return false;
    seen[from - pipeline->agents.items] = true;
    EACH (tool, from->tools)
        if (tool->target && leads_to(pipeline, pipeline_agent(pipeline, tool->target), goal, seen))
            return true;
    return false;
}

static int check_no_cycle(const struct pipeline *pipeline, const struct agent *agent,
                          struct error *err)
{
    g_autofree bool *seen = g_new0(bool, pipeline->agents.count);
    EACH (tool, agent->tools)
        if (tool->kind == TOOL_DELEGATE &&
            leads_to(pipeline, pipeline_agent(pipeline, tool->target), agent, seen))
            return error_set(err,
                             "'%s' delegates to '%s', which leads back to it: a cycle that could "
                             "delegate without end",
                             agent->name, tool->target);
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
                    reach(&depths, agent, tool->target, tool->kind == TOOL_DELEGATE);
            if (agent->pipeline)
                reach_steps(&depths, agent, agent->pipeline->flow);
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
