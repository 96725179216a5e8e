/* Messages and journal records. An input is read as msgpack, and also as the choices from which a
 * message and a record are made up, so a new field or type is covered without a new seed. */
#include "common/pipeline/pipeline.h"
#include "common/protocol/message.h"
#include "common/protocol/record.h"
#include "tests/fuzz/fuzz.h"

#define DEPTH_MAX 6
#define ITEMS_MAX 3
#define MUTATIONS_PER_INVENTION 8

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t size_max);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed);

struct inventor {
    struct bytes choices; /* once they run out, every choice is 0 */
    struct arena *arena;
    int depth;
};

static unsigned choose(struct inventor *inventor, unsigned count)
{
    if (!inventor->choices.size)
        return 0;
    const uint8_t *next = inventor->choices.data;
    inventor->choices = (struct bytes){next + 1, inventor->choices.size - 1};
    return *next % count;
}

#define CHOOSE_FROM(inventor, array) (array)[choose((inventor), G_N_ELEMENTS(array))]

static void invent_struct(struct inventor *inventor, const struct shape *shape, void *value);

static void invent_value(struct inventor *inventor, const struct field *field, void *slot)
{
    static const char *const texts[] = {
        "a", "", "b", "é\n\"", "{\"k\":[1]}", "longer than the 31 bytes of a fixstr"};
    static const int64_t numbers[] = {1, 0, 127, 128, 256, 65536, 1LL << 32, SHAPE_INT_MAX};
    static const double reals[] = {0.7, 0, -1.5, 1e300};
    switch (field->kind) {
    case KIND_TEXT:
    case KIND_JSON:
        *(const char **)slot = CHOOSE_FROM(inventor, texts);
        return;
    case KIND_BYTES:
        *(struct bytes *)slot = (struct bytes){"\xff\0\x80", choose(inventor, 4)};
        return;
    case KIND_INT:
        *(int64_t *)slot = CHOOSE_FROM(inventor, numbers);
        return;
    case KIND_BOOL:
        *(bool *)slot = choose(inventor, 2);
        return;
    case KIND_MAYBE_INT:
        *(struct maybe_int *)slot = known_int(CHOOSE_FROM(inventor, numbers));
        return;
    case KIND_MAYBE_REAL:
        *(struct maybe_real *)slot = known_real(CHOOSE_FROM(inventor, reals));
        return;
    case KIND_CHOICE:
        *(unsigned *)slot = 1 + choose(inventor, g_strv_length((char **)field->choices + 1));
        return;
    case KIND_STRUCT:
        if (!field->is_list)
            slot = *(void **)slot = arena_alloc(inventor->arena, 1, field->shape()->size);
        invent_struct(inventor, field->shape(), slot);
        return;
    }
}

static void invent_list(struct inventor *inventor, const struct field *field, struct any_list *list)
{
    size_t count = choose(inventor, ITEMS_MAX + 1);
    char *items = arena_alloc(inventor->arena, count, field_item_size(field));
    for (size_t i = 0; i < count; i++)
        invent_value(inventor, field, items + i * field_item_size(field));
    *list = (struct any_list){items, count};
}

static void invent_struct(struct inventor *inventor, const struct shape *shape, void *value)
{
    inventor->depth++;
    for (const struct field *field = shape->fields; field->name; field++) {
        void *slot = (char *)value + field->offset;
        if (field->presence != REQUIRED && (inventor->depth > DEPTH_MAX || !choose(inventor, 2)))
            continue;
        if (field->is_list)
            invent_list(inventor, field, slot);
        else
            invent_value(inventor, field, slot);
    }
    inventor->depth--;
}

/* The last two parts are the header and the body. The header's type decides the body's shape. */
static struct msg invent_msg(struct bytes choices, struct arena *arena)
{
    struct inventor inventor = {choices, arena};
    struct msg msg = {.type = MSG_OK};
    struct part parts[MSG_PART_COUNT];
    for (size_t i = MSG_PART_COUNT - 2; i < MSG_PART_COUNT; i++) {
        msg_parts(&msg, parts);
        invent_struct(&inventor, parts[i].shape, (void *)parts[i].value);
    }
    return msg;
}

static struct record invent_record(struct bytes choices, struct arena *arena)
{
    struct inventor inventor = {choices, arena};
    struct record record = {.type = RECORD_RUN_STARTED};
    struct part parts[RECORD_PART_COUNT];
    for (size_t i = RECORD_PART_COUNT - 2; i < RECORD_PART_COUNT; i++) {
        record_parts(&record, parts);
        invent_struct(&inventor, parts[i].shape, (void *)parts[i].value);
    }
    return record;
}

static void require_same(const struct part *a, const struct part *b, size_t count,
                         struct arena *arena)
{
    for (size_t i = 0; i < count; i++) {
        json_auto_t *before = shape_to_json(a[i].shape, a[i].value);
        json_auto_t *after = shape_to_json(b[i].shape, b[i].value);
        REQUIRE(json_equal(before, after));
        if (!a[i].shape->size)
            continue;
        json_auto_t *copy = shape_to_json(a[i].shape, shape_copy(arena, a[i].shape, a[i].value));
        REQUIRE(json_equal(before, copy));
    }
    json_auto_t *whole = parts_to_json(a, count);
    g_autofree char *line = json_to_line(whole);
    REQUIRE(is_text(line) && strchr(line, '\n') == line + strlen(line) - 1);
}

/* The broker puts every pipeline that a client sends through this check, and then trusts it. */
static void check_pipeline(const struct pipeline *pipeline)
{
    struct error err;
    if (pipeline_check(pipeline, &err) < 0) {
        REQUIRE(is_text(err.text) && *err.text);
        return;
    }
    REQUIRE(pipeline->agents.count > 0);
    REQUIRE(pipeline_has_same_flow(pipeline, pipeline));
}

static void check_msg(const struct msg *msg, struct arena *arena)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    msg_pack(packed, msg);
    struct msg read;
    struct error err;
    REQUIRE(msg_unpack((struct bytes){packed->str, packed->len}, &read, arena, &err) == 0);
    struct part before[MSG_PART_COUNT], after[MSG_PART_COUNT];
    msg_parts(msg, before);
    msg_parts(&read, after);
    require_same(before, after, MSG_PART_COUNT, arena);
    if (msg->type == MSG_SUBMIT)
        check_pipeline(msg->submit.pipeline);
}

static void check_record(const struct record *record, struct arena *arena)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    record_pack(packed, record);
    struct record read;
    struct error err;
    REQUIRE(record_unpack((struct bytes){packed->str, packed->len}, &read, arena, &err) == 0);
    struct part before[RECORD_PART_COUNT], after[RECORD_PART_COUNT];
    record_parts(record, before);
    record_parts(&read, after);
    require_same(before, after, RECORD_PART_COUNT, arena);
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    struct error err = {""};
    struct msg msg = invent_msg(input, arena);
    check_msg(&msg, arena);
    if (msg_unpack(input, &msg, arena, &err) == 0)
        check_msg(&msg, arena);
    else
        REQUIRE(is_safe_line(err.text));

    struct record record = invent_record(input, arena);
    check_record(&record, arena);
    if (record_unpack(input, &record, arena, &err) == 0)
        check_record(&record, arena);
    else
        REQUIRE(is_safe_line(err.text));
}

/* Now and then the next input is a well-formed one, for the usual mutations to spoil. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed)
{
    if (seed % MUTATIONS_PER_INVENTION)
        return LLVMFuzzerMutate(data, size, size_max);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    uint8_t choices[256];
    for (size_t i = 0; i < sizeof choices; i++)
        choices[i] = (uint8_t)g_rand_int(random);

    g_autoptr(Arena) arena = arena_create();
    g_autoptr(GString) packed = g_string_new(NULL);
    if (g_rand_boolean(random)) {
        struct msg msg = invent_msg((struct bytes){choices, sizeof choices}, arena);
        msg_pack(packed, &msg);
    } else {
        struct record record = invent_record((struct bytes){choices, sizeof choices}, arena);
        record_pack(packed, &record);
    }
    size = MIN(packed->len, size_max);
    memcpy(data, packed->str, size);
    return size;
}
