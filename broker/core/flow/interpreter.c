#include "broker/core/flow/interpreter.h"

#include <inttypes.h>
#include <string.h>

#include "broker/core/flow/conditions.h"
#include "broker/core/flow/isolated.h"
#include "broker/core/flow/turns.h"
#include "broker/core/state/scope.h"
#include "common/base/each.h"
#include "common/pipeline/pipeline.h"

/* A longer list is not sent with each of its items, since the bytes would grow with its square. */
#define SHARED_LIST_BYTES_MAX (4 * KIB)

/* Where a walk has come to. */
struct walk {
    struct walk_context *context;
    struct run *run;
    GString *path; /* of the node in hand */
    /* The activations whose replies will be final outputs. They are yielded once the outermost step
     * around them is done, so that they come in the file's order, and a repeat gives only those of
     * its last round. */
    GPtrArray *finals;
    int nesting; /* how many composite steps are around the node */
};

/* Walks one kind of step. `conversation` is the last message before the step, and is moved to the
 * last message after it when the step is done. */
typedef enum flow_state walker(struct walk *walk, const struct step *step,
                               const struct message **conversation);
static walker walk_step;

static enum flow_state fail(struct walk *walk, const struct step *step, const struct error *why)
{
    return walk_note_trouble(walk->context, PAUSE_NONE, step_kind_names[step->kind], why->text,
                             NULL);
}

static void emit(struct walk *walk, struct record record)
{
    core_emit(walk->context->core, walk->run, record);
}

static enum flow_state walk_child(struct walk *walk, const struct step *step, size_t index,
                                  const struct message **conversation)
{
    size_t length = walk->path->len;
    g_string_append_printf(walk->path, "/%zu", index);
    enum flow_state state = walk_step(walk, &step->steps.items[index], conversation);
    g_string_truncate(walk->path, length);
    return state;
}

/* Saves what a finished step passes on, so that it need not be walked again. */
static struct node_result save_result(struct walk *walk, const struct message *conversation,
                                      guint finals_from)
{
    size_t count = walk->finals->len - finals_from;
    struct activation **finals =
        count ? arena_new(walk->run->arena, struct activation *, count) : NULL;
    for (size_t i = 0; i < count; i++)
        finals[i] = walk->finals->pdata[finals_from + i];
    return (struct node_result){conversation, finals, count};
}

static const struct message *use_result(struct walk *walk, const struct node_result *result)
{
    for (size_t i = 0; i < result->final_count; i++)
        g_ptr_array_add(walk->finals, result->finals[i]);
    return result->conversation;
}

static enum flow_state walk_agent(struct walk *walk, const struct step *step,
                                  const struct message **conversation)
{
    struct activation *activation =
        turns_activation(walk->run, walk->path->str, step->agent, *conversation);
    enum flow_state state = turns_advance(walk->context, activation);
    if (state != FLOW_DONE)
        return state;
    if (step->yields == OUTPUT_FINAL)
        g_ptr_array_add(walk->finals, activation);
    else if (step->yields && !activation->parent)
        turns_yield(walk->context->core, activation, step->yields);
    *conversation = activation->messages.reply;
    return FLOW_DONE;
}

static enum flow_state walk_sequence(struct walk *walk, const struct step *step,
                                     const struct message **conversation)
{
    enum flow_state state = FLOW_DONE;
    const struct fork_source *fork = walk->context->fork;
    for (size_t i = 0; i < step->steps.count && state == FLOW_DONE; i++) {
        state = walk_child(walk, step, i, conversation);
        /* A fork keeps nothing after this step, even if the source took a case that skipped the
         * participant. */
        if (fork && step_has_agent(&step->steps.items[i], fork->from))
            return FLOW_BUSY;
    }
    return state;
}

/* Appends to `base` the messages that each branch added, in the order of the branches. `ends` has
 * the last message of each. */
static const struct message *join(struct walk *walk, const struct message *base,
                                  const GPtrArray *ends)
{
    const struct node_state *node = run_node(walk->run, walk->path->str);
    g_autoptr(GPtrArray) messages = g_ptr_array_new();
    for (guint i = ends->len; !node->message && i-- > 0;)
        for (const struct message *at = ends->pdata[i]; at != base; at = at->parent)
            g_ptr_array_add(messages, (void *)at);
    for (guint i = messages->len; i-- > 0;)
        emit(walk,
             (struct record){.type = RECORD_JOINED,
                             .joined = {walk->path->str, (node->message ? node->message : base)->id,
                                        ((const struct message *)messages->pdata[i])->id}});
    return node->message ? node->message : base;
}

static enum flow_state walk_parallel(struct walk *walk, const struct step *step,
                                     const struct message **conversation)
{
    g_autoptr(GPtrArray) ends = g_ptr_array_new();
    enum flow_state state = FLOW_DONE;
    for (size_t i = 0; i < step->steps.count; i++) {
        const struct message *end = *conversation;
        enum flow_state branch = walk_child(walk, step, i, &end);
        state |= branch;
        g_ptr_array_add(ends, (void *)end);
    }
    if (state == FLOW_DONE)
        *conversation = join(walk, *conversation, ends);
    return state;
}

static enum flow_state walk_round(struct walk *walk, const struct step *step, int64_t round,
                                  const struct message **conversation)
{
    size_t length = walk->path->len;
    g_string_append_printf(walk->path, "#%" PRId64, round);
    enum flow_state state = walk_child(walk, step, 0, conversation);
    g_string_truncate(walk->path, length);
    return state;
}

/* In a fork, the same repeat in the source run, if it has already judged this round. The fork then
 * goes the same way. */
static const struct node_state *judged_in_source(const struct walk *walk, int64_t round)
{
    const struct fork_source *fork = walk->context->fork;
    const struct node_state *node =
        fork ? g_hash_table_lookup(fork->source->flow.nodes, walk->path->str) : NULL;
    return node && (node->decided || node->rounds > round) ? node : NULL;
}

/* Tests `until` after the latest round, and either ends the repeat or starts another round. */
static enum flow_state judge_round(struct walk *walk, const struct step *step,
                                   const struct node_state *node,
                                   const struct message *conversation)
{
    struct error cause;
    g_autoptr(json_t) value = field_of(step, conversation, &cause);
    bool is_met = value && field_equals(value, step->equals);
    bool ends = is_met || node->rounds >= step->max;
    const struct node_state *original = judged_in_source(walk, node->rounds);
    if (original) {
        ends = node->rounds >= original->rounds;
    } else if (ends && !is_met && !step->goes_on) {
        if (value)
            error_set(&cause, "the %s of %s is still not %s", step->field, step->agent,
                      step->equals);
        struct error why;
        error_set(&why, "after %" PRId64 " rounds, %s; raise max, or add on_max: continue",
                  node->rounds, cause.text);
        return fail(walk, step, &why);
    }
    emit(walk, (struct record){.type = ends ? RECORD_REPEAT_ENDED : RECORD_ROUND_STARTED,
                               .round_started = {walk->path->str, node->rounds + !ends}});
    return FLOW_DONE;
}

/* `rounds` counts the rounds that are journaled. After a replay `rounds_walked` starts from 0, and
 * this loop catches up with it without judging those rounds again. */
static enum flow_state walk_repeat(struct walk *walk, const struct step *step,
                                   const struct message **conversation)
{
    struct node_state *node = run_node(walk->run, walk->path->str);
    guint finals_from = walk->finals->len;
    if (!node->rounds)
        emit(walk,
             (struct record){.type = RECORD_ROUND_STARTED, .round_started = {walk->path->str, 1}});
    for (;; node->rounds_walked++) {
        if (node->rounds_walked)
            *conversation = node->after_rounds;
        g_ptr_array_set_size(walk->finals, (int)finals_from);
        enum flow_state state = walk_round(walk, step, node->rounds_walked + 1, conversation);
        if (state == FLOW_DONE && !node->decided && node->rounds_walked + 1 == node->rounds)
            state = judge_round(walk, step, node, *conversation);
        if (state != FLOW_DONE || node->rounds_walked + 1 == node->rounds)
            return state;
        node->after_rounds = *conversation;
    }
}

/* NULL, with the reason, if the route has no case for the value. */
static const struct step *choose_case(const struct step *step, const struct message *conversation,
                                      struct cause *cause, struct error *why)
{
    g_autoptr(json_t) value = field_of(step, conversation, why);
    const struct step *otherwise = NULL;
    EACH (option, step->steps) {
        if (option->label && value && field_equals(value, option->label))
            return option;
        otherwise = option->label ? otherwise : option;
    }
    if (value) {
        g_autoptr(Arena) arena = arena_create();
        error_set(why, "the %s of %s is \"%s\", which has no case; add a last one or a default",
                  step->field, step->agent, field_text(value, arena));
        cause->kind = CAUSE_NO_CASE;
    }
    return otherwise;
}

static enum flow_state walk_route(struct walk *walk, const struct step *step,
                                  const struct message **conversation)
{
    const struct node_state *node = run_node(walk->run, walk->path->str);
    if (!node->decided) {
        struct error why;
        struct cause cause = {0};
        const struct step *chosen = choose_case(step, *conversation, &cause, &why);
        if (!chosen)
            return walk_note_trouble(walk->context, PAUSE_NONE, step_kind_names[step->kind],
                                     why.text, cause.kind ? &cause : NULL);
        emit(walk, (struct record){.type = RECORD_ROUTE_TAKEN,
                                   .route_taken = {walk->path->str, chosen->label}});
    }
    /* The case is read back from the record. An edit can add cases, but never drop one. */
    size_t index = 0;
    while (index + 1 < step->steps.count && g_strcmp0(step->steps.items[index].label, node->label))
        index++;
    return walk_child(walk, step, index, conversation);
}

static int read_items(struct walk *walk, const struct step *step,
                      const struct message *conversation, struct item_list *list, struct error *why)
{
    g_autoptr(json_t) array = field_of(step, conversation, why);
    size_t count = json_array_size(array);
    if (array && !json_is_array(array))
        error_set(why, "the %s of %s is not an array", step->field, step->agent);
    if (count > FLOW_ITEMS_MAX)
        error_set(why, "the %s of %s has %zu items, and the limit is %d", step->field, step->agent,
                  count, FLOW_ITEMS_MAX);
    if (!json_is_array(array) || count > FLOW_ITEMS_MAX)
        return -1;
    struct arena *arena = walk->run->arena;
    const char **texts = arena_new(arena, const char *, count + 1);
    list->items = (struct texts){texts, count};
    list->is_json = arena_new(arena, bool, count + 1);
    list->results = arena_new(arena, struct node_result, count + 1);
    list->next = arena_new(arena, size_t, count + 1);
    for (size_t i = 0; i < count; i++) {
        texts[i] = field_text(json_array_get(array, i), arena);
        list->is_json[i] = !json_is_string(json_array_get(array, i));
        list->next[i] = i + 1;
    }
    g_autofree char *whole = json_write(array, JSON_COMPACT);
    struct long_list long_list = {conversation_reply_of(conversation, step->agent)->id,
                                  step->field};
    if (strlen(whole) > SHARED_LIST_BYTES_MAX)
        list->long_list = COPY(arena, long_list, &long_list);
    return 0;
}

static enum flow_state walk_item(struct walk *walk, const struct step *step, struct item_list *list,
                                 size_t index, const struct message *base, bool may_begin)
{
    g_autofree char *path = g_strdup_printf("%s#%zu", walk->path->str, index + 1);
    const struct node_state *item = run_node(walk->run, path);
    struct walk_context *context = walk->context;
    if (!item->begun && !may_begin) {
        /* Its first turn may already wait for an actor. A walk that may start nothing takes that
         * request back. */
        const struct message *input = item->message;
        struct walk_context no_starts = {context->core, context->run, context->has_worker};
        if (input)
            walk_round(
                &(struct walk){&no_starts, walk->run, walk->path, walk->finals, walk->nesting},
                step, (int64_t)index + 1, &input);
        return FLOW_IDLE;
    }
    if (!item->message)
        emit(walk, (struct record){.type = RECORD_ITEM_STARTED,
                                   .item_started = {path, base->id, list->items.items[index],
                                                    list->is_json[index], list->long_list}});
    guint finals_from = walk->finals->len;
    const struct message *end = item->message;
    enum flow_state worst = context->trouble_state;
    enum flow_state state = walk_round(walk, step, (int64_t)index + 1, &end);
    if (context->trouble_state != worst)
        error_set(&context->trouble, "item %zu: %s", index + 1, context->trouble.text);
    if (state == FLOW_DONE)
        list->results[index] = save_result(walk, end, finals_from);
    g_ptr_array_set_size(walk->finals, (int)finals_from);
    return state;
}

/* Walks every item that has begun and is not done, and begins others while fewer than `jobs` are
 * open. None begins behind one that is in trouble. A fork walks all, as any may have turns to keep.
 */
static enum flow_state walk_items(struct walk *walk, const struct step *step,
                                  struct node_state *node, const struct message *base)
{
    const struct walk_context *context = walk->context;
    struct item_list *list = &node->list;
    enum flow_state state = FLOW_DONE;
    size_t troubles = context->troubles;
    int64_t open = 0;
    for (size_t *link = &list->first; *link < list->items.count;) {
        size_t index = *link;
        bool has_room = open < step->jobs || context->fork;
        if (!has_room && index >= node->last_begun)
            break;
        enum flow_state item_state =
            walk_item(walk, step, list, index, base, has_room && context->troubles == troubles);
        if (item_state == FLOW_DONE) {
            *link = list->next[index];
        } else {
            link = &list->next[index];
            open++;
        }
        state |= item_state;
    }
    return state;
}

static enum flow_state walk_for_each(struct walk *walk, const struct step *step,
                                     const struct message **conversation)
{
    struct node_state *node = run_node(walk->run, walk->path->str);
    struct item_list *list = &node->list;
    struct error why;
    if (!list->items.items && read_items(walk, step, *conversation, list, &why) < 0)
        return fail(walk, step, &why);
    enum flow_state state = walk_items(walk, step, node, *conversation);
    if (state != FLOW_DONE)
        return state;
    g_autoptr(GPtrArray) ends = g_ptr_array_new();
    for (size_t i = 0; i < list->items.count; i++)
        g_ptr_array_add(ends, (void *)use_result(walk, &list->results[i]));
    *conversation = join(walk, *conversation, ends);
    return FLOW_DONE;
}

static enum flow_state walk_isolated(struct walk *walk, const struct step *step,
                                     const struct message **conversation)
{
    const struct node_state *node = run_node(walk->run, walk->path->str);
    if (!node->isolation)
        emit(walk, (struct record){.type = RECORD_ISOLATED_STARTED,
                                   .isolated_started = {walk->path->str, step->name}});
    enum flow_state state = walk_child(walk, step, 0, conversation);
    if (state != FLOW_DONE)
        return state;
    if (!node->message)
        isolated_finish(walk->context->core, walk->run, walk->path->str, *conversation);
    *conversation = node->message;
    return FLOW_DONE;
}

static enum flow_state walk_apply(struct walk *walk, const struct step *step,
                                  const struct message **conversation)
{
    struct error why;
    if (!run_node(walk->run, walk->path->str)->chosen &&
        isolated_choose(walk->context->core, walk->run, walk->path->str, step, *conversation,
                        &why) < 0)
        return fail(walk, step, &why);
    return walk_child(walk, step, 0, conversation);
}

/* With no default, the compiler reports a kind of step that has no walker. */
static walker *walker_for(enum step_kind kind)
{
    switch (kind) {
    case STEP_AGENT:
        return walk_agent;
    case STEP_SEQUENCE:
        return walk_sequence;
    case STEP_PARALLEL:
        return walk_parallel;
    case STEP_REPEAT:
        return walk_repeat;
    case STEP_ROUTE:
        return walk_route;
    case STEP_FOR_EACH:
        return walk_for_each;
    case STEP_ISOLATED:
        return walk_isolated;
    case STEP_APPLY:
        return walk_apply;
    case STEP_NONE:
        break;
    }
    g_assert_not_reached();
}

/* For a step that has a node_state. Once it is done, its saved result stands in for walking it. */
static enum flow_state walk_nested(struct walk *walk, const struct step *step,
                                   const struct message **conversation)
{
    struct node_state *node = run_node(walk->run, walk->path->str);
    guint finals_from = walk->finals->len;
    if (node->result.conversation) {
        /* The outputs of an outermost step were yielded when it was first found done. */
        *conversation = walk->nesting ? use_result(walk, &node->result) : node->result.conversation;
        return FLOW_DONE;
    }
    walk->nesting++;
    enum flow_state state = walker_for(step->kind)(walk, step, conversation);
    walk->nesting--;
    if (state == FLOW_DONE)
        node->result = save_result(walk, *conversation, finals_from);
    return state;
}

static enum flow_state walk_step(struct walk *walk, const struct step *step,
                                 const struct message **conversation)
{
    if (step->kind == STEP_SEQUENCE)
        return walk_sequence(walk, step, conversation);
    enum flow_state state =
        (step->kind == STEP_AGENT ? walk_agent : walk_nested)(walk, step, conversation);
    if (walk->nesting)
        return state;
    EACH_IN (const struct activation, activation, walk->finals)
        if (state == FLOW_DONE)
            turns_yield(walk->context->core, activation, OUTPUT_FINAL);
    g_ptr_array_set_size(walk->finals, 0);
    return state;
}

enum flow_state interpreter_walk(struct walk_context *context)
{
    g_autoptr(GString) path = g_string_new(NULL);
    g_autoptr(GPtrArray) finals = g_ptr_array_new();
    const struct message *conversation = context->run->conversation.task;
    return walk_step(&(struct walk){context, context->run, path, finals},
                     context->run->pipeline->flow, &conversation);
}

enum flow_state interpreter_walk_inner(struct walk_context *context, const struct turn *turn,
                                       GString *output)
{
    struct run *run = context->run;
    g_autoptr(GString) path = g_string_new(turn->activation->key);
    g_autoptr(GPtrArray) finals = g_ptr_array_new();
    const struct message *conversation = g_hash_table_lookup(run->conversation.messages, &turn->id);
    g_string_append_printf(path, "@%" PRId64, turn->id);
    /* It counts as nested, so that its outputs are collected and not yielded. */
    enum flow_state state = walk_step(&(struct walk){context, run, path, finals, 1},
                                      turn->activation->agent->pipeline->flow, &conversation);
    EACH_IN (const struct activation, activation, finals)
        if (state == FLOW_DONE)
            g_string_append_printf(output, "%s%s", output->len ? "\n\n" : "",
                                   activation->messages.reply->text);
    return state;
}

void interpreter_begin_fork(struct core *core, struct run *run, const struct run *source,
                            const char *from)
{
    g_autoptr(GHashTable) alike = g_hash_table_new(NULL, NULL);
    interpreter_walk(&(struct walk_context){
        .core = core, .run = run, .fork = &(struct fork_source){source, from, alike}});
}
