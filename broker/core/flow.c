#include "broker/core/flow.h"

#include <inttypes.h>

#include "broker/core/fields.h"
#include "broker/core/turns.h"
#include "common/base/limits.h"
#include "common/pipeline/pipeline.h"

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
    survey->troubles++;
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
    const struct forking *fork = walk->survey->fork;
    for (size_t i = 0; i < step->steps.count && state == FLOW_DONE; i++) {
        state = walk_child(walk, step, i, conversation);
        /* What follows is run anew, even if the flow's way went around that participant. */
        if (fork && step_has_agent(&step->steps.items[i], fork->from))
            return FLOW_BUSY;
    }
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
        state |= branch;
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

/* For a fork: the source's repeat, if that went past this round or ended with it. */
static const struct place *judged_in_source(const struct walk *walk, int64_t round)
{
    const struct forking *fork = walk->survey->fork;
    const struct place *place =
        fork ? g_hash_table_lookup(fork->source->places, walk->key->str) : NULL;
    return place && (place->decided || place->rounds > round) ? place : NULL;
}

/* After its latest round: FLOW_DONE once it has ended, or has begun another. */
static enum flow_state judge_round(struct walk *walk, const struct step *step,
                                   const struct place *place, const struct utterance *conversation)
{
    struct error cause;
    g_autoptr(json_t) value = field_of(step, conversation, &cause);
    bool is_met = value && field_equals(value, step->equals);
    bool ends = is_met || place->rounds >= step->max;
    const struct place *original = judged_in_source(walk, place->rounds);
    if (original) {
        ends = place->rounds >= original->rounds;
    } else if (ends && !is_met && !step->goes_on) {
        if (value)
            error_set(&cause, "the %s of %s is still not %s", step->field, step->agent,
                      step->equals);
        struct error why;
        error_set(&why, "after %" PRId64 " rounds, %s; raise max, or add on_max: continue",
                  place->rounds, cause.text);
        return fail(walk, step, &why);
    }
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

/* NULL, with the reason, if the route has no case for the value. */
static const struct step *choose_case(const struct step *step, const struct utterance *conversation,
                                      struct error *why)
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
        error_set(why,
                  "the %s of %s is \"%s\", which has no case; add a last one or a default, and "
                  "resume with --reload",
                  step->field, step->agent, field_text(value, arena));
    }
    return otherwise;
}

static enum flow_state walk_route(struct walk *walk, const struct step *step,
                                  const struct utterance **conversation)
{
    const struct place *place = run_place(walk->run, walk->key->str);
    if (!place->decided) {
        struct error why;
        const struct step *chosen = choose_case(step, *conversation, &why);
        if (!chosen)
            return fail(walk, step, &why);
        emit(walk, (struct record){.type = RECORD_ROUTE_TAKEN,
                                   .route_taken = {walk->key->str, chosen->label}});
    }
    /* The case is read back from the record. An edit can add cases, but never drop one. */
    size_t index = 0;
    while (index + 1 < step->steps.count && g_strcmp0(step->steps.items[index].label, place->label))
        index++;
    return walk_child(walk, step, index, conversation);
}

/* With no `items` on failure. */
static struct texts read_items(struct walk *walk, const struct step *step,
                               const struct utterance *conversation, struct error *why)
{
    g_autoptr(json_t) array = field_of(step, conversation, why);
    size_t count = json_array_size(array);
    if (array && !json_is_array(array))
        error_set(why, "the %s of %s is not an array", step->field, step->agent);
    if (count > FLOW_ITEMS_MAX)
        error_set(why, "the %s of %s has %zu items, and the limit is %d", step->field, step->agent,
                  count, FLOW_ITEMS_MAX);
    if (!json_is_array(array) || count > FLOW_ITEMS_MAX)
        return (struct texts){0};
    const char **texts = arena_new(walk->run->arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        texts[i] = field_text(json_array_get(array, i), walk->run->arena);
    return (struct texts){texts, count};
}

static enum flow_state walk_item(struct walk *walk, const struct step *step, struct each *each,
                                 size_t index, const struct utterance *base, bool may_begin)
{
    g_autofree char *key = g_strdup_printf("%s#%zu", walk->key->str, index + 1);
    const struct place *item = run_place(walk->run, key);
    struct survey *survey = walk->survey;
    if (!item->begun && !may_begin) {
        /* Its first turn may already wait for an actor. This walk takes that request back. */
        const struct utterance *input = item->said;
        struct survey held = {survey->core, survey->run, survey->has_worker};
        if (input)
            walk_round(&(struct walk){&held, walk->run, walk->key, walk->finals, walk->nesting},
                       step, (int64_t)index + 1, &input);
        return FLOW_IDLE;
    }
    if (!item->said)
        emit(walk, (struct record){.type = RECORD_ITEM_STARTED,
                                   .item_started = {key, base->id, each->items.items[index]}});
    guint finals_from = walk->finals->len;
    const struct utterance *end = item->said;
    enum flow_state worst = survey->trouble_state;
    enum flow_state state = walk_round(walk, step, (int64_t)index + 1, &end);
    if (survey->trouble_state != worst)
        error_set(&survey->trouble, "item %zu: %s", index + 1, survey->trouble.text);
    if (state == FLOW_DONE)
        each->passed[index] = remember(walk, end, finals_from);
    g_ptr_array_set_size(walk->finals, (int)finals_from);
    return state;
}

/* Walks every item that has begun and is not done, and begins others while fewer than `jobs` are
 * open. None begins behind one that is in trouble. A fork walks all, as any may have turns to keep.
 */
static enum flow_state walk_items(struct walk *walk, const struct step *step, struct place *place,
                                  const struct utterance *base)
{
    const struct survey *survey = walk->survey;
    struct each *each = &place->each;
    enum flow_state state = FLOW_DONE;
    size_t troubles = survey->troubles;
    int64_t open = 0;
    for (size_t *link = &each->first; *link < each->items.count;) {
        size_t index = *link;
        bool has_room = open < step->jobs || survey->fork;
        if (!has_room && index >= place->last_begun)
            break;
        enum flow_state item_state =
            walk_item(walk, step, each, index, base, has_room && survey->troubles == troubles);
        if (item_state == FLOW_DONE) {
            *link = each->following[index];
        } else {
            link = &each->following[index];
            open++;
        }
        state |= item_state;
    }
    return state;
}

static enum flow_state walk_for_each(struct walk *walk, const struct step *step,
                                     const struct utterance **conversation)
{
    struct place *place = run_place(walk->run, walk->key->str);
    struct each *each = &place->each;
    struct error why;
    if (!each->items.items) {
        each->items = read_items(walk, step, *conversation, &why);
        if (!each->items.items)
            return fail(walk, step, &why);
        each->passed = arena_new(walk->run->arena, struct passage, each->items.count + 1);
        each->following = arena_new(walk->run->arena, size_t, each->items.count + 1);
        for (size_t i = 0; i < each->items.count; i++)
            each->following[i] = i + 1;
    }
    enum flow_state state = walk_items(walk, step, place, *conversation);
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
