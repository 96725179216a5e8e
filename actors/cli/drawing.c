#include "actors/cli/drawing.h"

#include <inttypes.h>

#include "actors/cli/print.h"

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
    return step->kind == STEP_AGENT ? step->agent : step_kind_names[step->kind];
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

static struct tail draw(struct diagram *diagram, const struct step *step, struct tail from)
{
    if (step->kind == STEP_SEQUENCE) {
        EACH (child, step->steps)
            from = draw(diagram, child, from);
        return from;
    }
    bool is_agent = step->kind == STEP_AGENT;
    int head = node(diagram, is_agent ? "[" : "{{", drawing_caption(step, diagram->arena),
                    is_agent ? "]" : "}}");
    arrow(diagram, from, head);
    if (is_agent)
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

void drawing_print_mermaid(const struct step *flow)
{
    g_autoptr(Arena) arena = arena_create();
    struct diagram diagram = {arena};
    print(stdout, PLAIN, "flowchart TD\n");
    draw(&diagram, flow, (struct tail){node(&diagram, "([", "task", "])")});
}
