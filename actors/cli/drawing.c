#include "actors/cli/drawing.h"

#include <inttypes.h>

#include "actors/cli/print.h"
#include "common/pipeline/pipeline.h"

const char *drawing_caption(const struct step *step, struct arena *arena)
{
    if (step->kind == STEP_REPEAT)
        return arena_printf(arena, "repeat until %s.%s is %s, at most %" PRId64 " times",
                            step->agent, step->field, step->equals, step->max);
    if (step->kind == STEP_ROUTE)
        return arena_printf(arena, "route by %s.%s", step->agent, step->field);
    if (step->kind == STEP_FOR_EACH)
        return arena_printf(arena, "for each of %s.%s, %" PRId64 " at a time", step->agent,
                            step->field, step->jobs);
    if (step->name)
        return arena_printf(arena, "%s %s", step_kind_names[step->kind], step->name);
    if (step->kind == STEP_APPLY)
        return arena_printf(arena, "apply the patch that %s.%s names", step->agent, step->field);
    return step->kind == STEP_AGENT ? step->agent : step_kind_names[step->kind];
}

const char *drawing_relation(const struct tool *tool)
{
    return tool->kind == TOOL_HANDOFF ? "hands over to" : "delegates to";
}

/* Escapes, as entities, the characters that Mermaid could read as syntax. */
static const char *quote(const char *text, struct arena *arena)
{
    g_autoptr(GString) quoted = g_string_new("\"");
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);
        if (g_unichar_isalnum(c) || c == ' ' || c == '_' || c == '.' || c == ',' || c == '-')
            g_string_append_unichar(quoted, c);
        else
            g_string_append_printf(quoted, "#%u;", c);
    }
    return arena_printf(arena, "%s\"", quoted->str);
}

struct diagram {
    const struct pipeline *pipeline;
    GHashTable *first_nodes; /* of the participants that have been drawn, by name */
    struct arena *arena;
    int nodes;
};

/* Where the next arrow starts. */
struct tail {
    int node;
    const char *label; /* or NULL */
};

static void arrow(struct diagram *diagram, struct tail from, int to)
{
    if (from.label)
        print(stdout, PLAIN, "    n%d -->|%s| n%d\n", from.node, quote(from.label, diagram->arena),
              to);
    else
        print(stdout, PLAIN, "    n%d --> n%d\n", from.node, to);
}

static int node(struct diagram *diagram, const char *open, const char *text, const char *close)
{
    print(stdout, PLAIN, "    n%d%s%s%s\n", diagram->nodes, open, quote(text, diagram->arena),
          close);
    return diagram->nodes++;
}

static struct tail draw(struct diagram *diagram, const struct step *step, struct tail from);

/* A participant's own steps and its targets branch off from its first node. */
static int agent_node(struct diagram *diagram, const char *name)
{
    const struct agent *agent = pipeline_agent(diagram->pipeline, name);
    int own = node(diagram, agent->pipeline ? "[[" : "[", name, agent->pipeline ? "]]" : "]");
    if (g_hash_table_contains(diagram->first_nodes, name))
        return own;
    g_hash_table_insert(diagram->first_nodes, (char *)name, GINT_TO_POINTER(own));
    if (agent->pipeline)
        draw(diagram, agent->pipeline->flow, (struct tail){own, "runs"});
    EACH (tool, agent->tools) {
        if (!tool->target)
            continue;
        int drawn = GPOINTER_TO_INT(g_hash_table_lookup(diagram->first_nodes, tool->target));
        int target = drawn ? drawn : agent_node(diagram, tool->target);
        print(stdout, PLAIN, "    n%d -.->|%s| n%d\n", own,
              quote(drawing_relation(tool), diagram->arena), target);
    }
    return own;
}

static struct tail draw(struct diagram *diagram, const struct step *step, struct tail from)
{
    if (step->kind == STEP_SEQUENCE) {
        EACH (child, step->steps)
            from = draw(diagram, child, from);
        return from;
    }
    bool is_agent = step->kind == STEP_AGENT;
    int head = is_agent ? agent_node(diagram, step->agent)
                        : node(diagram, "{{", drawing_caption(step, diagram->arena), "}}");
    arrow(diagram, from, head);
    if (is_agent || step->kind == STEP_APPLY)
        return (struct tail){head};
    if (step->kind == STEP_REPEAT) {
        struct tail end = draw(diagram, step->steps.items, (struct tail){head});
        arrow(diagram, (struct tail){end.node, "again"}, head);
        return end;
    }
    int join = node(diagram, "((", " ", "))");
    EACH (child, step->steps) {
        const char *label = step->kind == STEP_ROUTE && !child->label ? "default" : child->label;
        arrow(diagram, draw(diagram, child, (struct tail){head, label}), join);
    }
    return (struct tail){join};
}

void drawing_print_mermaid(const struct pipeline *pipeline)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GHashTable) first_nodes = g_hash_table_new(g_str_hash, g_str_equal);
    struct diagram diagram = {pipeline, first_nodes, arena};
    print(stdout, PLAIN, "flowchart TD\n");
    draw(&diagram, pipeline->flow, (struct tail){node(&diagram, "([", "task", "])")});
}
