#include "actors/story/tree.h"

#include <inttypes.h>

#include "common/base/each.h"
#include "common/base/money.h"

const char *const story_kind_names[] = {"run",      "group",   "part",   "turn", "prompt",
                                        "call",     "summary", "answer", "tool", "command",
                                        "approval", "job",     "patch",  "note", "error"};
static const char *const tally_names[TALLY_COUNT] = {"running", "waiting", "failed", "paused"};

struct story *story_create(void)
{
    struct story *story = g_new(struct story, 1);
    *story = (struct story){arena_create(), g_ptr_array_new(),
                            .by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                            .open_turns = g_ptr_array_new()};
    tree_add(story, NULL, STORY_RUN, NULL, NULL);
    return story;
}

void story_destroy(struct story *story)
{
    if (!story)
        return;
    EACH_IN (struct story_node, node, story->nodes)
        g_clear_pointer(&node->children, g_ptr_array_unref);
    g_ptr_array_unref(story->nodes);
    g_ptr_array_unref(story->open_turns);
    g_hash_table_unref(story->by_key);
    arena_destroy(story->arena);
    g_free(story);
}

struct story_node *tree_add(struct story *story, struct story_node *parent, enum story_kind kind,
                            const char *label, const char *text)
{
    struct story_node *node = arena_new(story->arena, struct story_node, 1);
    *node = (struct story_node){story->nodes->len,
                                story->seq,
                                kind,
                                parent,
                                .start_ms = story->time_ms,
                                .label = arena_text(story->arena, label),
                                .text = arena_text(story->arena, text)};
    g_ptr_array_add(story->nodes, node);
    if (parent && !parent->children)
        parent->children = g_ptr_array_new();
    if (parent)
        g_ptr_array_add(parent->children, node);
    return node;
}

/* Declares `name`, which holds the formatted arguments of the function. */
#define FORMAT_INTO(name)                                                                          \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    g_autofree char *name = g_strdup_vprintf(format, arguments);                                   \
    va_end(arguments)

void tree_note(struct story *story, struct story_node *parent, const char *format, ...)
{
    FORMAT_INTO(text);
    tree_add(story, parent, STORY_NOTE, NULL, text);
}

void tree_name(struct story *story, struct story_node *node, const char *format, ...)
{
    FORMAT_INTO(key);
    g_hash_table_replace(story->by_key, g_steal_pointer(&key), node);
}

struct story_node *tree_find(const struct story *story, const char *format, ...)
{
    FORMAT_INTO(key);
    return g_hash_table_lookup(story->by_key, key);
}

bool tree_is(const struct story_node *node, const char *state)
{
    return node && g_strcmp0(node->state, state) == 0;
}

static void count_state(struct story *story, const struct story_node *node, int change)
{
    if (node->kind != STORY_TURN && node->kind != STORY_GROUP)
        return;
    for (size_t i = 0; i < TALLY_COUNT; i++) {
        /* A delegate's failure is its parent's to deal with, so no count passes a turn. */
        for (struct story_node *above = node->parent;
             tree_is(node, tally_names[i]) && above && above->kind != STORY_TURN;
             above = above->parent) {
            above->tally[i] += change;
            above->changed = story->seq;
        }
    }
}

void tree_set_state(struct story *story, struct story_node *node, const char *state)
{
    count_state(story, node, -1);
    node->state = state;
    node->changed = story->seq;
    count_state(story, node, 1);
}

void tree_end(struct story *story, struct story_node *node, const char *state)
{
    node->end_ms = node->end_ms ? node->end_ms : story->time_ms;
    tree_set_state(story, node, state);
}

const char *story_state(const struct story_node *node)
{
    if (node->state || (node->kind != STORY_GROUP && node->kind != STORY_PART))
        return node->state;
    for (size_t i = 0; i < TALLY_COUNT; i++)
        if (node->tally[i])
            return tally_names[i];
    return NULL;
}

void tree_set_cost(struct story *story, struct story_node *call, struct story_cost cost)
{
    const struct story_cost old = call->cost;
    for (struct story_node *node = call; node; node = node->parent) {
        struct story_cost *sum = &node->cost;
        sum->nanousd = money_add(sum->nanousd - old.nanousd, cost.nanousd);
        sum->unconfirmed_nanousd =
            money_add(sum->unconfirmed_nanousd - old.unconfirmed_nanousd, cost.unconfirmed_nanousd);
        sum->input_tokens += cost.input_tokens - old.input_tokens;
        sum->cached_input_tokens += cost.cached_input_tokens - old.cached_input_tokens;
        sum->output_tokens += cost.output_tokens - old.output_tokens;
        sum->unpriced_calls += cost.unpriced_calls - old.unpriced_calls;
        node->changed = story->seq;
    }
}

/* Branches and items begin in any order, and are read in the file's or the list's. */
static void sort_last(GPtrArray *parts)
{
    struct story_node **all = (struct story_node **)parts->pdata;
    struct story_node *part = all[parts->len - 1];
    guint i = parts->len - 1;
    for (; i > 0 && all[i - 1]->number > part->number; i--)
        all[i] = all[i - 1];
    all[i] = part;
}

static const char *label_of_group(const struct step *step, struct arena *arena)
{
    if (step->kind == STEP_FOR_EACH)
        return arena_printf(arena, "for each of %s.%s", step->agent, step->field);
    if (step->kind == STEP_ROUTE)
        return arena_printf(arena, "route by %s.%s", step->agent,
                            step->field ? step->field : "exit");
    return step_kind_names[step->kind];
}

static const char *label_of_part(const struct step *step, int64_t number, struct arena *arena)
{
    if (step->kind == STEP_ROUTE) {
        const char *label = step->steps.items[number - 1].label;
        return label ? arena_printf(arena, "case %s", label) : "otherwise";
    }
    if (step->kind == STEP_ISOLATED)
        return step->name ? step->name : "copy";
    const char *noun = step->kind == STEP_PARALLEL ? "branch"
                       : step->kind == STEP_REPEAT ? "round"
                                                   : "item";
    return arena_printf(arena, "%s %" PRId64, noun, number);
}

/* The step's place is the first `length` bytes of `place`, and the part's runs up to `end`. */
static struct story_node *enter(struct story *story, struct story_node *parent,
                                const struct step *step, const char *place, int length,
                                const char *end, int64_t number)
{
    struct story_node *group = tree_find(story, "group %.*s", length, place);
    if (!group) {
        group = tree_add(story, parent, STORY_GROUP, label_of_group(step, story->arena), NULL);
        group->place = arena_bytes(story->arena, place, (size_t)length);
        group->number = step->kind == STEP_REPEAT ? step->max : 0;
        tree_name(story, group, "group %s", group->place);
    }
    struct story_node *part = tree_find(story, "part %.*s", (int)(end - place), place);
    if (!part) {
        part = tree_add(story, group, STORY_PART, label_of_part(step, number, story->arena), NULL);
        part->place = arena_bytes(story->arena, place, (size_t)(end - place));
        part->number = number;
        tree_name(story, part, "part %s", part->place);
        sort_last(group->children);
    }
    return part;
}

static const struct step *flow_of(const struct story *story, const struct story_node *turn)
{
    if (!story->pipeline)
        return NULL;
    EACH (agent, story->pipeline->agents)
        if (turn->kind == STORY_TURN && agent->pipeline && g_str_equal(agent->name, turn->label))
            return agent->pipeline->flow;
    return NULL;
}

struct story_node *tree_place(struct story *story, const char *place)
{
    struct story_node *node = story->nodes->pdata[0];
    const struct step *step = story->pipeline ? story->pipeline->flow : NULL;
    for (const char *at = place; at && *at;) {
        char *end;
        int64_t number = g_ascii_strtoll(at + 1, &end, 10);
        int length = (int)(at - place);
        struct story_node *opener = *at == '@' ? tree_find(story, "@%" PRId64, number) : NULL;
        if (opener) {
            node = opener;
            step = flow_of(story, opener);
        } else if (step && *at == '#') {
            node = enter(story, node, step, place, length, end, number);
        } else if (step && *at == '/' && (size_t)number < step->steps.count) {
            if (step->kind == STEP_PARALLEL || step->kind == STEP_ROUTE ||
                step->kind == STEP_ISOLATED)
                node = enter(story, node, step, place, length, end, number + 1);
            step = &step->steps.items[number];
        }
        at = end;
    }
    return node;
}
