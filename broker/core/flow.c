#include "broker/core/flow.h"

#include <inttypes.h>

#include "broker/core/fields.h"
#include "broker/core/turns.h"
#include "common/limits.h"

struct walk {
    struct survey *survey;
    struct run *run;
    GString *key;
    /* Outputs are yielded once the outermost step around them is done, so that they come in the
     * declared order, and a repeat gives only its last round's. */
    GPtrArray *finals;
    int nesting;
};

typedef enum flow_state walker(struct walk *walk, const struct step *step,
                               const struct utterance **conversation);
static walker walk_step;

enum flow_state survey_note(struct survey *survey, enum pause_reason reason, const char *who,
                            const char *cause)
{
    enum flow_state state = reason ? FLOW_BLOCKED : FLOW_FAILED;
    if (state > survey->trouble_state) {
        survey->trouble_state = state;
        survey->reason = reason;
        error_set(&survey->trouble, "%s: %s", who, cause);
    }
    return state;
}

static enum flow_state fail(struct walk *walk, const struct step *step, const struct error *why)
{
    return survey_note(walk->survey, PAUSE_NONE, step_kind_names[step->kind], why->text);
}

static void emit(struct walk *walk, struct record record)
{
    core_emit(walk->survey->core, walk->run, record);
}

static enum flow_state walk_child(struct walk *walk, const struct step *step, size_t index,
                                  const struct utterance **conversation)
{
    size_t length = walk->key->len;
    g_string_append_printf(walk->key, "/%zu", index);
    enum flow_state state = walk_step(walk, &step->steps.items[index], conversation);
    g_string_truncate(walk->key, length);
    return state;
}

static struct passage remember(struct walk *walk, const struct utterance *conversation,
                               guint finals_from)
{
    size_t count = walk->finals->len - finals_from;
    struct activation **finals =
        count ? arena_new(walk->run->arena, struct activation *, count) : NULL;
    for (size_t i = 0; i < count; i++)
        finals[i] = walk->finals->pdata[finals_from + i];
    return (struct passage){conversation, finals, count};
}

static const struct utterance *recall(struct walk *walk, const struct passage *passage)
{
    for (size_t i = 0; i < passage->final_count; i++)
        g_ptr_array_add(walk->finals, passage->finals[i]);
    return passage->conversation;
}

static enum flow_state walk_agent(struct walk *walk, const struct step *step,
                                  const struct utterance **conversation)
{
    struct activation *activation =
        turns_activation(walk->run, walk->key->str, step->agent, *conversation);
    enum flow_state state = turns_advance(walk->survey, activation);
    if (state != FLOW_DONE)
        return state;
    if (step->yields == OUTPUT_FINAL)
        g_ptr_array_add(walk->finals, activation);
    else if (step->yields)
        turns_yield(walk->survey->core, activation, step->yields);
    *conversation = activation->reply;
    return FLOW_DONE;
}

static enum flow_state walk_sequence(struct walk *walk, const struct step *step,
                                     const struct utterance **conversation)
{
    enum flow_state state = FLOW_DONE;
    for (size_t i = 0; i < step->steps.count && state == FLOW_DONE; i++)
        state = walk_child(walk, step, i, conversation);
    return state;
}

/* Puts what each branch added after `base`, in order. */
static const struct utterance *join(struct walk *walk, const struct utterance *base,
                                    const GPtrArray *ends)
{
    const struct place *place = run_place(walk->run, walk->key->str);
    g_autoptr(GPtrArray) messages = g_ptr_array_new();
    for (guint i = ends->len; !place->said && i-- > 0;)
        for (const struct utterance *at = ends->pdata[i]; at != base; at = at->parent)
            g_ptr_array_add(messages, (void *)at);
    for (guint i = messages->len; i-- > 0;)
        emit(walk,
             (struct record){.type = RECORD_JOINED,
                             .joined = {walk->key->str, (place->said ? place->said : base)->id,
                                        ((const struct utterance *)messages->pdata[i])->id}});
    return place->said ? place->said : base;
}

static enum flow_state walk_parallel(struct walk *walk, const struct step *step,
                                     const struct utterance **conversation)
{
    g_autoptr(GPtrArray) ends = g_ptr_array_new();
    enum flow_state state = FLOW_DONE;
    for (size_t i = 0; i < step->steps.count; i++) {
        const struct utterance *end = *conversation;
        enum flow_state branch = walk_child(walk, step, i, &end);
        state = MAX(state, branch);
        g_ptr_array_add(ends, (void *)end);
    }
    if (state == FLOW_DONE)
        *conversation = join(walk, *conversation, ends);
    return state;
}

static enum flow_state walk_round(struct walk *walk, const struct step *step, int64_t round,
                                  const struct utterance **conversation)
{
    size_t length = walk->key->len;
    g_string_append_printf(walk->key, "#%" PRId64, round);
    enum flow_state state = walk_child(walk, step, 0, conversation);
    g_string_truncate(walk->key, length);
    return state;
}

/* After its latest round: FLOW_DONE once it has ended, or has begun another. */
static enum flow_state judge_round(struct walk *walk, const struct step *step,
                                   const struct place *place, const struct utterance *conversation)
{
    struct error why;
    g_autoptr(json_t) value = field_of(step, conversation, &why);
    bool is_met = value && field_equals(value, step->equals);
    bool is_last = place->rounds >= step->max;
    if (!is_met && is_last && !step->goes_on) {
        error_set(&why,
                  "after %" PRId64
                  " rounds, the %s of %s is still not %s; raise max, or add on_max: continue",
                  place->rounds, step->field, step->agent, step->equals);
        return fail(walk, step, &why);
    }
    bool ends = is_met || is_last;
    emit(walk, (struct record){.type = ends ? RECORD_REPEAT_ENDED : RECORD_ROUND_STARTED,
                               .round_started = {walk->key->str, place->rounds + !ends}});
    return FLOW_DONE;
}

static enum flow_state walk_repeat(struct walk *walk, const struct step *step,
                                   const struct utterance **conversation)
{
    struct place *place = run_place(walk->run, walk->key->str);
    guint finals_from = walk->finals->len;
    if (!place->rounds)
        emit(walk,
             (struct record){.type = RECORD_ROUND_STARTED, .round_started = {walk->key->str, 1}});
    for (;; place->round++) {
        if (place->round)
            *conversation = place->before_round;
        g_ptr_array_set_size(walk->finals, (int)finals_from);
        enum flow_state state = walk_round(walk, step, place->round + 1, conversation);
        if (state == FLOW_DONE && !place->decided && place->round + 1 == place->rounds)
            state = judge_round(walk, step, place, *conversation);
        if (state != FLOW_DONE || place->round + 1 == place->rounds)
            return state;
        place->before_round = *conversation;
    }
}

static enum flow_state walk_route(struct walk *walk, const struct step *step,
                                  const struct utterance **conversation)
{
    struct error why;
    g_autoptr(json_t) value = field_of(step, *conversation, &why);
    const struct step *chosen = NULL;
    EACH (branch, step->steps)
        if (branch->label
                ? value && (!chosen || !chosen->label) && field_equals(value, branch->label)
                : !chosen)
            chosen = branch;
    if (!chosen && value) {
        g_autoptr(Arena) arena = arena_create();
        error_set(&why, "the %s of %s is \"%s\", which has no case; add one, or a default",
                  step->field, step->agent, field_text(value, arena));
    }
    if (!chosen)
        return fail(walk, step, &why);
    if (!run_place(walk->run, walk->key->str)->decided)
        emit(walk, (struct record){.type = RECORD_ROUTE_TAKEN,
                                   .route_taken = {walk->key->str, chosen->label}});
    return walk_child(walk, step, (size_t)(chosen - step->steps.items), conversation);
}

static int read_items(struct walk *walk, const struct step *step,
                      const struct utterance *conversation, struct texts *items, struct error *why)
{
    g_autoptr(json_t) array = field_of(step, conversation, why);
    if (!array)
        return -1;
    if (!json_is_array(array))
        return error_set(why, "the %s of %s is not an array", step->field, step->agent);
    if (json_array_size(array) > FLOW_ITEMS_MAX)
        return error_set(why, "the %s of %s has %zu items, and the limit is %d", step->field,
                         step->agent, json_array_size(array), FLOW_ITEMS_MAX);
    const char **texts = arena_new(walk->run->arena, const char *, json_array_size(array) + 1);
    for (size_t i = 0; i < json_array_size(array); i++)
        texts[i] = field_text(json_array_get(array, i), walk->run->arena);
    *items = (struct texts){texts, json_array_size(array)};
    return 0;
}

/* Walks the first `jobs` items that are not done. None is opened while one is in trouble, so those
 * that have been opened are always among them; but a fork opens all, as any may have turns to keep.
 */
static enum flow_state walk_items(struct walk *walk, const struct step *step, struct each *each,
                                  const struct utterance *base)
{
    enum flow_state state = FLOW_DONE;
    bool has_trouble = false;
    int64_t open = 0;
    for (size_t *link = &each->first;
         *link < each->items.count && (open < step->jobs || walk->survey->source);) {
        size_t index = *link;
        g_autofree char *key = g_strdup_printf("%s#%zu", walk->key->str, index + 1);
        const struct place *item = run_place(walk->run, key);
        if (!item->said && has_trouble)
            break;
        if (!item->said)
            emit(walk, (struct record){.type = RECORD_ITEM_STARTED,
                                       .item_started = {key, base->id, each->items.items[index]}});
        guint finals_from = walk->finals->len;
        const struct utterance *end = item->said;
        enum flow_state item_state = walk_round(walk, step, (int64_t)index + 1, &end);
        if (item_state == FLOW_DONE) {
            each->passed[index] = remember(walk, end, finals_from);
            *link = each->following[index];
        } else {
            link = &each->following[index];
            open++;
        }
        g_ptr_array_set_size(walk->finals, (int)finals_from);
        has_trouble |= item_state == FLOW_FAILED || item_state == FLOW_BLOCKED;
        state = MAX(state, item_state);
    }
    return state;
}

static enum flow_state walk_for_each(struct walk *walk, const struct step *step,
                                     const struct utterance **conversation)
{
    struct each *each = &run_place(walk->run, walk->key->str)->each;
    struct error why;
    if (!each->items.items) {
        if (read_items(walk, step, *conversation, &each->items, &why) < 0)
            return fail(walk, step, &why);
        each->passed = arena_new(walk->run->arena, struct passage, each->items.count + 1);
        each->following = arena_new(walk->run->arena, size_t, each->items.count + 1);
        for (size_t i = 0; i < each->items.count; i++)
            each->following[i] = i + 1;
    }
    enum flow_state state = walk_items(walk, step, each, *conversation);
    if (state != FLOW_DONE)
        return state;
    g_autoptr(GPtrArray) ends = g_ptr_array_new();
    for (size_t i = 0; i < each->items.count; i++)
        g_ptr_array_add(ends, (void *)recall(walk, &each->passed[i]));
    *conversation = join(walk, *conversation, ends);
    return FLOW_DONE;
}

static enum flow_state walk_nested(struct walk *walk, const struct step *step,
                                   const struct utterance **conversation)
{
    static walker *const walkers[] = {[STEP_PARALLEL] = walk_parallel,
                                      [STEP_REPEAT] = walk_repeat,
                                      [STEP_ROUTE] = walk_route,
                                      [STEP_FOR_EACH] = walk_for_each};
    struct place *place = run_place(walk->run, walk->key->str);
    guint finals_from = walk->finals->len;
    if (place->passed.conversation) {
        /* At the outermost, they were yielded as it was first passed. */
        *conversation = walk->nesting ? recall(walk, &place->passed) : place->passed.conversation;
        return FLOW_DONE;
    }
    walk->nesting++;
    enum flow_state state = walkers[step->kind](walk, step, conversation);
    walk->nesting--;
    if (state == FLOW_DONE)
        place->passed = remember(walk, *conversation, finals_from);
    return state;
}

static enum flow_state walk_step(struct walk *walk, const struct step *step,
                                 const struct utterance **conversation)
{
    if (step->kind == STEP_SEQUENCE)
        return walk_sequence(walk, step, conversation);
    enum flow_state state =
        (step->kind == STEP_AGENT ? walk_agent : walk_nested)(walk, step, conversation);
    if (walk->nesting)
        return state;
    EACH_IN (const struct activation, activation, walk->finals)
        if (state == FLOW_DONE)
            turns_yield(walk->survey->core, activation, OUTPUT_FINAL);
    g_ptr_array_set_size(walk->finals, 0);
    return state;
}

enum flow_state flow_walk(struct survey *survey)
{
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(GPtrArray) finals = g_ptr_array_new();
    const struct utterance *conversation = survey->run->task;
    return walk_step(&(struct walk){survey, survey->run, key, finals}, survey->run->pipeline->flow,
                     &conversation);
}
