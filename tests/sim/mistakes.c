/* mistakes.c - changes a message at random, into one that is well formed but wrong. It works from
 * the tables of the protocol, so a new field is covered with no change here. */
#include "tests/sim/sim.h"

#include <string.h>

#define SPARES_MAX 64

/* A field of one struct in the message. */
struct place {
    const struct field *field;
    void *slot;
};

struct mistakes {
    struct world *world;
    GHashTable *spares; /* for each field, values that it has had in any message */
};

struct mistakes *mistakes_create(struct world *world)
{
    struct mistakes *mistakes = g_new(struct mistakes, 1);
    *mistakes = (struct mistakes){
        world, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref)};
    return mistakes;
}

void mistakes_destroy(struct mistakes *mistakes)
{
    if (mistakes)
        g_hash_table_unref(mistakes->spares);
    g_free(mistakes);
}

static size_t slot_size(const struct field *field)
{
    static const size_t sizes[] = {[KIND_TEXT] = sizeof(char *),
                                   [KIND_JSON] = sizeof(char *),
                                   [KIND_BYTES] = sizeof(struct bytes),
                                   [KIND_INT] = sizeof(int64_t),
                                   [KIND_BOOL] = sizeof(bool),
                                   [KIND_MAYBE_INT] = sizeof(struct maybe_int),
                                   [KIND_MAYBE_REAL] = sizeof(struct maybe_real),
                                   [KIND_CHOICE] = sizeof(int),
                                   [KIND_STRUCT] = sizeof(void *)};
    return field->is_list ? sizeof(struct any_list) : sizes[field->kind];
}

static void find_places(const struct shape *shape, void *value, GArray *places)
{
    for (const struct field *field = shape->fields; field->name; field++) {
        struct place place = {field, (char *)value + field->offset};
        g_array_append_val(places, place);
        if (field->kind != KIND_STRUCT)
            continue;
        const struct any_list *list = place.slot;
        for (size_t i = 0; field->is_list && i < list->count; i++)
            find_places(field->shape(), (char *)list->items + i * field_item_size(field), places);
        if (!field->is_list && *(void **)place.slot)
            find_places(field->shape(), *(void **)place.slot, places);
    }
}

static GArray *places_in(struct part body)
{
    GArray *places = g_array_new(FALSE, FALSE, sizeof(struct place));
    find_places(body.shape, (void *)body.value, places);
    return places;
}

static void keep_spares(struct mistakes *mistakes, struct part body)
{
    body.value = shape_copy(mistakes->world->arena, body.shape, body.value);
    g_autoptr(GArray) places = places_in(body);
    for (guint i = 0; i < places->len; i++) {
        const struct place *place = &g_array_index(places, struct place, i);
        if (!field_to_send(place->field, (char *)place->slot - place->field->offset))
            continue;
        GPtrArray *spares = g_hash_table_lookup(mistakes->spares, place->field);
        if (!spares)
            g_hash_table_insert(mistakes->spares, (void *)place->field, spares = g_ptr_array_new());
        if (spares->len == SPARES_MAX)
            g_ptr_array_remove_index_fast(spares, (guint)pick(mistakes->world, SPARES_MAX));
        g_ptr_array_add(spares, place->slot);
    }
}

static void invent(struct world *world, const struct place *place)
{
    static const char *const texts[] = {"",  "x",         "{",           "[]",  "{}",    "null",
                                        "0", "a/b@1#2/3", "${{ item }}", "${{", "agent1"};
    static const int64_t numbers[] = {0, 1, 2, 3, 17, 1000000, SHAPE_INT_MAX};
    const struct field *field = place->field;
    int64_t number = numbers[pick(world, G_N_ELEMENTS(numbers))];
    int choices = 0;
    while (field->choices && field->choices[choices + 1])
        choices++;
    if (field->is_list) {
        struct any_list *list = place->slot;
        list->count = (size_t)pick(world, (int)list->count + 1);
    } else if (field->kind == KIND_TEXT) {
        *(const char **)place->slot = texts[pick(world, G_N_ELEMENTS(texts))];
    } else if (field->kind == KIND_INT) {
        *(int64_t *)place->slot = number;
    } else if (field->kind == KIND_MAYBE_INT) {
        *(struct maybe_int *)place->slot = known_int(number);
    } else if (field->kind == KIND_BOOL) {
        *(bool *)place->slot ^= true;
    } else if (field->kind == KIND_CHOICE) {
        *(int *)place->slot = 1 + pick(world, choices);
    }
}

static void change(struct mistakes *mistakes, const struct place *place)
{
    struct world *world = mistakes->world;
    const GPtrArray *spares = g_hash_table_lookup(mistakes->spares, place->field);
    int way = pick(world, 4);
    if (way == 0 && place->field->presence != REQUIRED)
        memset(place->slot, 0, slot_size(place->field));
    else if (spares && (way == 1 || place->field->kind == KIND_STRUCT))
        memcpy(place->slot, spares->pdata[pick(world, (int)spares->len)], slot_size(place->field));
    else
        invent(world, place);
}

bool mistakes_make(struct mistakes *mistakes, struct msg *msg, struct arena *arena)
{
    struct world *world = mistakes->world;
    bool has_pipeline = msg->type == MSG_SUBMIT || msg->type == MSG_RESUME;
    if (!has_pipeline && msg->type != MSG_REPORT)
        return true;
    struct part parts[MSG_PART_COUNT];
    msg_parts(msg, parts);
    struct part body = parts[MSG_PART_COUNT - 1];
    keep_spares(mistakes, body);
    if (!chance(world, has_pipeline ? 2 : 6))
        return true;
    g_autoptr(GArray) places = places_in(body);
    /* A pipeline has many fields, and most changes to them do no harm. */
    for (guint i = 1 + (guint)pick(world, 2 + (int)places->len / 30); i > 0; i--)
        change(mistakes, &g_array_index(places, struct place, pick(world, (int)places->len)));
    g_autoptr(GString) packed = g_string_new(NULL);
    msg_pack(packed, msg);
    return msg_unpack(bytes_of(packed), msg, arena, &(struct error){0}) == 0;
}
