/* The vectors that the SDKs share agree with the tables, and leave out no type, field or choice.
 * With --print, it writes a new set instead. */
#include "tests/unit/unit.h"

#include <stdio.h>

#include "common/protocol/message.h"
#include "common/protocol/record.h"
#include "common/protocol/shape_json.h"

#define REMEDY "; run scripts/sync-protocol"

struct sample {
    bool is_record;
    struct msg msg;
    struct record record;
    struct part parts[MAX(MSG_PART_COUNT, RECORD_PART_COUNT)];
    size_t part_count;
};

static const char *const *type_names(bool is_record)
{
    return is_record ? record_type_names : msg_type_names;
}

static void find_parts(struct sample *sample)
{
    sample->part_count = sample->is_record ? RECORD_PART_COUNT : MSG_PART_COUNT;
    struct part parts[G_N_ELEMENTS(sample->parts)] = {0};
    if (sample->is_record)
        record_parts(&sample->record, parts);
    else
        msg_parts(&sample->msg, parts);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        sample->parts[i] = parts[i];
}

/* The envelope's shape, and so its `type`, is the one before the body's. */
static const struct part *envelope_of(const struct sample *sample)
{
    const struct part *envelope = &sample->parts[sample->part_count - 2];
    g_assert(envelope->shape);
    return envelope;
}

static struct sample blank_sample(bool is_record, unsigned type)
{
    return (struct sample){
        is_record, {.type = is_record ? MSG_NONE : type}, {.type = is_record ? type : RECORD_NONE}};
}

static GBytes *packed(const struct sample *sample)
{
    GString *out = g_string_new(NULL);
    if (sample->is_record)
        record_pack(out, &sample->record);
    else
        msg_pack(out, &sample->msg);
    return g_string_free_to_bytes(out);
}

/* What has been met: each field that had a value, and each choice, by its place in its table. */

static void note_fields(GHashTable *met, const struct shape *shape, const char *value)
{
    for (const struct field *field = shape->fields; field->name; field++) {
        struct field optional = *field;
        optional.presence = OPTIONAL;
        const void *slot = field_to_send(&optional, value);
        if (!slot)
            continue;
        g_hash_table_add(met, (void *)field);
        const struct any_list *list = slot;
        if (field->kind == KIND_CHOICE)
            g_hash_table_add(met, (void *)&field->choices[*(const unsigned *)slot]);
        if (field->kind == KIND_STRUCT && !field->is_list)
            note_fields(met, field->shape(), *(const char *const *)slot);
        for (size_t i = 0; field->kind == KIND_STRUCT && field->is_list && i < list->count; i++)
            note_fields(met, field->shape(), (const char *)list->items + i * field->shape()->size);
    }
}

static void note_sample(GHashTable *met, const struct sample *sample)
{
    for (const struct part *part = envelope_of(sample); part < sample->parts + sample->part_count;
         part++)
        note_fields(met, part->shape, part->value);
}

/* The name of a field or a choice, in or under the shape, that has not been met; or NULL. */
static const char *find_unmet(GHashTable *met, const struct shape *shape)
{
    const char *unmet = NULL;
    for (const struct field *field = shape->fields; field->name && !unmet; field++) {
        if (!g_hash_table_contains(met, field))
            return field->name;
        for (size_t i = 1; field->kind == KIND_CHOICE && field->choices[i]; i++)
            if (!g_hash_table_contains(met, &field->choices[i]))
                return field->choices[i];
        if (field->kind == KIND_STRUCT && field->shape() != shape)
            unmet = find_unmet(met, field->shape());
    }
    return unmet;
}

/* Making vectors. A value depends on its field's name, so that two fields cannot be mixed up. */

struct maker {
    struct arena *arena;
    GHashTable *met;
    bool is_least; /* only what is required */
};

static void fill(const struct maker *maker, const struct shape *shape, char *value, bool is_nested);

static unsigned next_choice(const struct maker *maker, const char *const *choices)
{
    for (unsigned i = 1; choices[i]; i++)
        if (!g_hash_table_contains(maker->met, &choices[i]))
            return i;
    return 1;
}

static void fill_value(const struct maker *maker, const struct field *field, void *slot,
                       bool is_nested)
{
    /* Of every width that msgpack has. */
    guint hash = g_str_hash(field->name);
    int64_t number = (((int64_t)hash << 20) >> (hash % 48)) + 1;
    switch (field->kind) {
    case KIND_TEXT:
        *(const char **)slot = arena_printf(maker->arena, "%s é🎭", field->name);
        break;
    case KIND_JSON:
        *(const char **)slot = arena_printf(maker->arena, "{\"%s\":[1,\"é\",null]}", field->name);
        break;
    case KIND_BYTES:
        *(struct bytes *)slot = (struct bytes){"\x81\0\xff", 3};
        break;
    case KIND_INT:
        *(int64_t *)slot = number;
        break;
    case KIND_BOOL:
        *(bool *)slot = true;
        break;
    case KIND_MAYBE_INT:
        *(struct maybe_int *)slot = known_int(hash % 2 ? number : 0);
        break;
    case KIND_MAYBE_REAL:
        *(struct maybe_real *)slot = known_real((double)(hash % 1000) / 8);
        break;
    case KIND_CHOICE:
        *(unsigned *)slot = next_choice(maker, field->choices);
        break;
    case KIND_STRUCT:
        if (!field->is_list)
            slot = *(void **)slot = arena_new(maker->arena, char, field->shape()->size);
        fill(maker, field->shape(), slot, is_nested);
        break;
    }
}

/* A shape that holds itself does so once. */
static void fill(const struct maker *maker, const struct shape *shape, char *value, bool is_nested)
{
    for (const struct field *field = shape->fields; field->name; field++) {
        bool holds_itself = field->kind == KIND_STRUCT && field->shape() == shape;
        bool is_type = field->choices == msg_type_names || field->choices == record_type_names;
        if (is_type || (holds_itself && is_nested) ||
            (maker->is_least && field->presence != REQUIRED))
            continue;
        void *slot = value + field->offset;
        if (field->is_list) {
            void *item = arena_new(maker->arena, char, field_item_size(field));
            *(struct any_list *)slot = (struct any_list){item, 1};
            slot = item;
        }
        fill_value(maker, field, slot, holds_itself);
    }
}

/* True once its body has nothing left to show. */
static bool print_vector(const struct maker *maker, bool is_record, unsigned type)
{
    struct sample sample = blank_sample(is_record, type);
    find_parts(&sample);
    const struct part *body = envelope_of(&sample) + 1;
    for (const struct part *part = envelope_of(&sample); part <= body; part++)
        fill(maker, part->shape, (char *)part->value, false);
    note_sample(maker->met, &sample);
    g_autoptr(GBytes) bytes = packed(&sample);
    g_autofree char *base64 =
        g_base64_encode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    g_autoptr(json_t) vector =
        json_pack("{soss}", is_record ? "record" : "message",
                  parts_to_json(sample.parts, sample.part_count), "base64", base64);
    g_autofree char *line = json_to_line(vector);
    fputs(line, stdout);
    return !find_unmet(maker->met, body->shape);
}

static void print_vectors(void)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GHashTable) met = g_hash_table_new(NULL, NULL);
    for (int is_record = 0; is_record < 2; is_record++) {
        for (unsigned type = 1; type_names(is_record)[type]; type++) {
            print_vector(&(struct maker){arena, met, true}, is_record, type);
            while (!print_vector(&(struct maker){arena, met, false}, is_record, type))
                continue;
        }
    }
}

/* Checking them. */

static void check_vector(const char *line, GHashTable *met)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(json_t) vector = json_loads(line, 0, NULL);
    assert_non_null(vector);
    struct sample sample = {.is_record = json_object_get(vector, "record") != NULL};
    gsize size;
    guchar *data = g_base64_decode(json_string_value(json_object_get(vector, "base64")), &size);
    g_autoptr(GBytes) given = g_bytes_new_take(data, size);
    struct error err;
    if ((sample.is_record ? record_unpack((struct bytes){data, size}, &sample.record, arena, &err)
                          : msg_unpack((struct bytes){data, size}, &sample.msg, arena, &err)) < 0)
        fail_msg("%s" REMEDY ": %.200s", err.text, line);
    find_parts(&sample);
    g_autoptr(json_t) as_read = parts_to_json(sample.parts, sample.part_count);
    if (!json_equal(as_read, json_object_get(vector, sample.is_record ? "record" : "message")))
        fail_msg("this reads as something else" REMEDY ": %.200s", line);
    g_autoptr(GBytes) written = packed(&sample);
    if (!g_bytes_equal(given, written))
        fail_msg("this is written as something else" REMEDY ": %.200s", line);
    note_sample(met, &sample);
}

static void the_vectors_match_and_cover_the_tables(UNUSED void **state)
{
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents(VECTORS_PATH, &text, NULL, NULL));
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
    g_autoptr(GHashTable) met = g_hash_table_new(NULL, NULL);
    for (char **line = lines; *line; line++)
        check_vector(*line, met);
    for (int is_record = 0; is_record < 2; is_record++) {
        for (unsigned type = 1; type_names(is_record)[type]; type++) {
            struct sample sample = blank_sample(is_record, type);
            find_parts(&sample);
            const char *unmet = find_unmet(met, envelope_of(&sample)->shape);
            if (unmet)
                fail_msg("no vector has \"%s\"" REMEDY, unmet);
            if ((unmet = find_unmet(met, envelope_of(&sample)[1].shape)))
                fail_msg("no vector has \"%s\" of %s" REMEDY, unmet, type_names(is_record)[type]);
        }
    }
}

int main(int argc, char **argv)
{
    if (argc == 2 && g_str_equal(argv[1], "--print")) {
        print_vectors();
        return 0;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_vectors_match_and_cover_the_tables)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
