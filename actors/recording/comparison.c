#include "actors/recording/comparison.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/each.h"
#include "common/base/json.h"
#include "common/base/text.h"

#define CHARACTERS_BEFORE 40
#define EXCERPT_BYTES 240

struct comparing {
    struct comparison result;
    int64_t first_rank;
    struct arena *arena;
};

/* Differences are ranked by the requests before them: request N has the rank 2N, and whatever
 * follows it has 2N + 1. */
static void offer(struct comparing *comparing, int64_t rank, struct difference difference)
{
    if (comparing->result.first.what && rank >= comparing->first_rank)
        return;
    comparing->first_rank = rank;
    comparing->result.first = difference;
}

static int64_t rank_of_end(const struct recorded_turn *turn)
{
    return 2 * turn->requests_by_end + 1;
}

static const char *excerpt(const char *text, size_t at, struct arena *arena)
{
    const char *start = text + at;
    for (int i = 0; i < CHARACTERS_BEFORE && start > text; i++)
        start = g_utf8_find_prev_char(text, start);
    size_t size = text_fit(start, EXCERPT_BYTES);
    return arena_printf(arena, "%s%.*s%s", start > text ? "…" : "", (int)size, start,
                        start[size] ? "…" : "");
}

static void set_excerpts(struct difference *difference, const char *recorded, const char *replayed,
                         struct arena *arena)
{
    size_t at = 0;
    while (recorded[at] && recorded[at] == replayed[at])
        at++;
    difference->recorded = excerpt(recorded, at, arena);
    difference->replayed = excerpt(replayed, at, arena);
}

/* Why the replayed turn did less than the recorded one. */
static const char *ending_of(const struct recorded_turn *turn, struct arena *arena)
{
    if (!turn)
        return "the replay does not reach that turn";
    if (!turn->end || turn->end->finish == FINISH_DONE)
        return "its turn ends before that";
    return arena_printf(arena, "its turn fails: %s",
                        turn->end->error ? turn->end->error : finish_names[turn->end->finish]);
}

/* `replayed` may be NULL, here and below. */
static void compare_calls(struct comparing *comparing, const struct recorded_turn *recorded,
                          const struct recorded_turn *replayed)
{
    struct arena *arena = comparing->arena;
    for (size_t i = 0; i < recorded->calls.count; i++) {
        const struct recorded_call *old = &recorded->calls.items[i];
        const struct recorded_call *new =
            replayed &&i < replayed->calls.count ? &replayed->calls.items[i] : NULL;
        if (!old->request)
            continue;
        if (new &&g_strcmp0(old->sha256, new->sha256) == 0) {
            comparing->result.same++;
            continue;
        }
        const char *verdict =
            new ? "differs" : arena_printf(arena, "is not made: %s", ending_of(replayed, arena));
        offer(comparing, 2 * old->request,
              (struct difference){arena_printf(arena, "request %" PRId64 ", by %s, %s",
                                               old->request, recorded->agent, verdict),
                                  recorded->agent, old->request, new ? recorded->name : NULL, i,
                                  new ? new->request : 0});
    }
}

static void compare_ends(struct comparing *comparing, const struct recorded_turn *recorded,
                         const struct recorded_turn *replayed)
{
    struct arena *arena = comparing->arena;
    const struct turn_end *old = recorded->end, *new = replayed ? replayed->end : NULL;
    struct difference difference = {.agent = recorded->agent};
    if (!old || (new && old->finish == new->finish &&g_str_equal(old->text, new->text)))
        return;
    if (new && (new->finish == FINISH_DONE || new->finish == old->finish)) {
        difference.what = arena_printf(arena, "the reply of %s differs", recorded->agent);
        set_excerpts(&difference, old->text, new->text, arena);
    } else {
        difference.what = arena_printf(arena, "%s does not give its recorded reply: %s",
                                       recorded->agent, ending_of(replayed, arena));
    }
    offer(comparing, rank_of_end(recorded), difference);
}

static GHashTable *turns_by_name(const struct recording *recording)
{
    GHashTable *table = g_hash_table_new(g_str_hash, g_str_equal);
    EACH_IN (struct recorded_turn, turn, recording->turns)
        g_hash_table_insert(table, (char *)turn->name, turn);
    return table;
}

static const struct recorded_turn *counterpart(GHashTable *table, const struct recorded_turn *turn)
{
    const struct recorded_turn *other = g_hash_table_lookup(table, turn->name);
    return other && g_str_equal(other->agent, turn->agent) ? other : NULL;
}

/* A run that failed or was stopped has a turn at which its replay fails too. Which other branches
 * and items have begun by then is a matter of timing, so those are not missed. */
static bool stops_where_recorded(const struct recording *recorded, GHashTable *replayed)
{
    if (recorded->run.done || recorded->run.conversation)
        return false;
    EACH_IN (const struct recorded_turn, turn, recorded->turns)
        if ((!turn->end || turn->end->finish != FINISH_DONE) && counterpart(replayed, turn))
            return true;
    return false;
}

struct comparison compare_recordings(const struct recording *recorded,
                                     const struct recording *replayed, struct arena *arena)
{
    struct comparing comparing = {.arena = arena};
    g_autoptr(GHashTable) old_turns = turns_by_name(recorded);
    g_autoptr(GHashTable) new_turns = turns_by_name(replayed);
    /* A run that was stopped has no record of the turns that would have come next. */
    EACH_IN (const struct recorded_turn, turn, replayed->turns)
        if (!counterpart(old_turns, turn) &&
            (recorded->run.done || g_hash_table_contains(old_turns, turn->name)))
            offer(&comparing, rank_of_end(turn),
                  (struct difference){
                      arena_printf(arena, "%s takes a turn that the recording does not have",
                                   turn->agent),
                      turn->agent});
    bool may_miss_turns = stops_where_recorded(recorded, new_turns);
    EACH_IN (const struct recorded_turn, turn, recorded->turns) {
        const struct recorded_turn *other = counterpart(new_turns, turn);
        EACH (call, turn->calls)
            comparing.result.requests += call->request > 0;
        if (!other && may_miss_turns)
            continue;
        compare_calls(&comparing, turn, other);
        compare_ends(&comparing, turn, other);
    }
    return comparing.result;
}

const struct recorded_call *difference_call_in(const struct difference *difference,
                                               const struct recording *recording)
{
    EACH_IN (const struct recorded_turn, turn, recording->turns)
        if (g_str_equal(turn->name, difference->turn) && difference->call < turn->calls.count)
            return &turn->calls.items[difference->call];
    return NULL;
}

/* Moves both values down to their first parts that differ. False if they have no such parts. */
static bool descend(json_t **old, json_t **new, GString *path)
{
    if (json_is_array(*old) && json_is_array(*new)) {
        for (size_t i = 0; i < MAX(json_array_size(*old), json_array_size(*new)); i++) {
            if (json_equal(json_array_get(*old, i), json_array_get(*new, i)))
                continue;
            g_string_append_printf(path, "[%zu]", i);
            *old = json_array_get(*old, i);
            *new = json_array_get(*new, i);
            return true;
        }
    }
    if (!json_is_object(*old) || !json_is_object(*new))
        return false;
    json_t *both[] = {*old, *new};
    const char *key;
    json_t *value;
    for (size_t i = 0; i < G_N_ELEMENTS(both); i++)
        json_object_foreach (both[i], key, value) {
            if (json_equal(value, json_object_get(both[1 - i], key)))
                continue;
            g_string_append_printf(path, "%s%s", path->len ? "." : "", key);
            *old = json_object_get(*old, key);
            *new = json_object_get(*new, key);
            return true;
        }
    return false;
}

static const char *written(const json_t *value, struct arena *arena)
{
    return value ? arena_adopt(arena, json_write(value, JSON_COMPACT)) : "(nothing)";
}

void difference_locate(struct difference *difference, const char *recorded, const char *replayed,
                       struct arena *arena)
{
    g_autoptr(json_t) old_body = json_read(recorded, 0, NULL);
    g_autoptr(json_t) new_body = json_read(replayed, 0, NULL);
    g_autoptr(GString) path = g_string_new(NULL);
    json_t *old = old_body, *new = new_body;
    while (descend(&old, &new, path))
        continue;
    /* With no path, the bodies differ only in how they are written, such as in the order of keys.
     */
    if (path->len) {
        difference->path = arena_text(arena, path->str);
        recorded = written(old, arena);
        replayed = written(new, arena);
    }
    set_excerpts(difference, recorded, replayed, arena);
}
