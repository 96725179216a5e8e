/* shape_unpack.c - msgpack to structs. The bytes come from other processes: nothing is trusted. */
#include "common/protocol/shape.h"

#include <math.h>
#include <msgpack.h>
#include <string.h>

#include "common/base/limits.h"

/* A value takes a byte on the wire and far more once parsed, so their number has its own limit. */
#define VALUES_MAX 1000000
#define ZONE_CHUNK_BYTES 1024

struct unpacked {
    msgpack_zone zone;
    msgpack_object root;
};

/* How a msgpack value goes on after its first byte. */
struct layout {
    unsigned count_bytes; /* the width of the count that follows, if one does */
    uint64_t count;       /* otherwise the count itself */
    unsigned values_each; /* 1 for an array, 2 for a map, 0 when the count is of bytes */
};

static bool layout_of(uint8_t first, struct layout *layout)
{
    *layout = (struct layout){0};
    if (first >= 0x80 && first <= 0x9f) /* fixmap, fixarray */
        *layout = (struct layout){.count = first & 0x0f, .values_each = first < 0x90 ? 2 : 1};
    else if (first >= 0xa0 && first <= 0xbf) /* fixstr */
        layout->count = first & 0x1f;
    else if (first >= 0xc4 && first <= 0xc6) /* bin */
        layout->count_bytes = 1U << (first - 0xc4);
    else if (first >= 0xca && first <= 0xcb) /* float */
        layout->count = 4U << (first - 0xca);
    else if (first >= 0xcc && first <= 0xd3) /* uint, int */
        layout->count = 1U << (first & 3);
    else if (first >= 0xd9 && first <= 0xdb) /* str */
        layout->count_bytes = 1U << (first - 0xd9);
    else if (first >= 0xdc && first <= 0xdf) /* array, map */
        *layout =
            (struct layout){.count_bytes = 2U << (first & 1), .values_each = first < 0xde ? 1 : 2};
    else if (first >= 0xc1 && first <= 0xd8) /* extension types have no place here */
        return first == 0xc2 || first == 0xc3;
    return true;
}

/* msgpack-c allocates for the count that a header claims, so the claims are checked first. */
static bool holds_one_value(const uint8_t *at, size_t size)
{
    const uint8_t *end = at + size;
    uint64_t awaited = 1;
    for (uint64_t seen = 0; awaited > 0; awaited--, seen++) {
        struct layout layout;
        if (awaited > (size_t)(end - at) || seen + awaited > VALUES_MAX ||
            !layout_of(*at++, &layout) || layout.count_bytes > (size_t)(end - at))
            return false;
        for (unsigned i = 0; i < layout.count_bytes; i++)
            layout.count = layout.count << 8 | *at++;
        if (layout.values_each)
            awaited += layout.count * layout.values_each;
        else if (layout.count <= (size_t)(end - at))
            at += layout.count;
        else
            return false;
    }
    return at == end;
}

struct unpacked *unpacked_create(struct bytes bytes, struct error *err)
{
    if (bytes.size > MESSAGE_BYTES_MAX) {
        error_set(err, "larger than %zu MiB", MESSAGE_BYTES_MAX / MIB);
        return NULL;
    }
    if (!bytes.size || !holds_one_value(bytes.data, bytes.size)) {
        error_set(err, "not one whole msgpack value");
        return NULL;
    }
    struct unpacked *unpacked = g_new0(struct unpacked, 1);
    if (!msgpack_zone_init(&unpacked->zone, ZONE_CHUNK_BYTES))
        g_error("out of memory");
    if (msgpack_unpack(bytes.data, bytes.size, NULL, &unpacked->zone, &unpacked->root) !=
        MSGPACK_UNPACK_SUCCESS) {
        error_set(err, "nested too deeply");
        unpacked_destroy(unpacked);
        return NULL;
    }
    return unpacked;
}

void unpacked_destroy(struct unpacked *unpacked)
{
    if (!unpacked)
        return;
    msgpack_zone_destroy(&unpacked->zone);
    g_free(unpacked);
}

struct reading {
    struct arena *arena;
    struct error *err;
};

static int read_struct(struct reading *reading, const msgpack_object *map,
                       const struct shape *shape, void *value);

static bool is_text(const msgpack_object *object, const char *text, size_t size)
{
    return object->type == MSGPACK_OBJECT_STR && object->via.str.size == size &&
           memcmp(object->via.str.ptr, text, size) == 0;
}

static int read_text(struct reading *reading, const msgpack_object *object, const char **text)
{
    if (object->type != MSGPACK_OBJECT_STR ||
        (object->via.str.size &&
         !g_utf8_validate_len(object->via.str.ptr, object->via.str.size, NULL)))
        return error_set(reading->err, "must be UTF-8 text with no NUL");
    *text = arena_bytes(reading->arena, object->via.str.ptr, object->via.str.size);
    return 0;
}

static int read_int(struct reading *reading, const msgpack_object *object, int64_t *number)
{
    if (object->type != MSGPACK_OBJECT_POSITIVE_INTEGER || object->via.u64 > SHAPE_INT_MAX)
        return error_set(reading->err, "must be a whole number from 0 to 2^53");
    *number = (int64_t)object->via.u64;
    return 0;
}

static int read_real(struct reading *reading, const msgpack_object *object, struct maybe_real *real)
{
    bool is_float =
        object->type == MSGPACK_OBJECT_FLOAT32 || object->type == MSGPACK_OBJECT_FLOAT64;
    if (is_float && isfinite(object->via.f64))
        *real = known_real(object->via.f64);
    else if (object->type == MSGPACK_OBJECT_POSITIVE_INTEGER)
        *real = known_real((double)object->via.u64);
    else
        return error_set(reading->err, "must be a number");
    return 0;
}

static int read_choice(struct reading *reading, const msgpack_object *object,
                       const char *const *choices, unsigned *choice)
{
    for (unsigned i = 1; choices[i]; i++) {
        if (is_text(object, choices[i], strlen(choices[i]))) {
            *choice = i;
            return 0;
        }
    }
    return error_set(reading->err, "is not a known value");
}

static int read_value(struct reading *reading, const msgpack_object *object,
                      const struct field *field, void *slot)
{
    switch (field->kind) {
    case KIND_TEXT:
    case KIND_JSON:
        return read_text(reading, object, slot);
    case KIND_BYTES:
        if (object->type != MSGPACK_OBJECT_BIN)
            return error_set(reading->err, "must be bytes");
        *(struct bytes *)slot =
            (struct bytes){arena_bytes(reading->arena, object->via.bin.ptr, object->via.bin.size),
                           object->via.bin.size};
        return 0;
    case KIND_INT:
        return read_int(reading, object, slot);
    case KIND_BOOL:
        if (object->type != MSGPACK_OBJECT_BOOLEAN)
            return error_set(reading->err, "must be true or false");
        *(bool *)slot = object->via.boolean;
        return 0;
    case KIND_MAYBE_INT:
        ((struct maybe_int *)slot)->known = true;
        return read_int(reading, object, &((struct maybe_int *)slot)->value);
    case KIND_MAYBE_REAL:
        return read_real(reading, object, slot);
    case KIND_CHOICE:
        return read_choice(reading, object, field->choices, slot);
    case KIND_STRUCT:
        if (!field->is_list)
            slot = *(void **)slot = arena_alloc(reading->arena, 1, field->shape()->size);
        return read_struct(reading, object, field->shape(), slot);
    }
    g_assert_not_reached();
}

static int read_list(struct reading *reading, const msgpack_object *array,
                     const struct field *field, struct any_list *list)
{
    if (array->type != MSGPACK_OBJECT_ARRAY)
        return error_set(reading->err, "must be a list");
    size_t size = field_item_size(field);
    char *items = arena_alloc(reading->arena, array->via.array.size, size);
    *list = (struct any_list){items, array->via.array.size};
    for (size_t i = 0; i < list->count; i++)
        if (read_value(reading, &array->via.array.ptr[i], field, items + i * size) < 0)
            return -1;
    return 0;
}

/* A shape has many more fields than a message sets, so most keys are ruled out by one byte. */
static const msgpack_object *find(const msgpack_object_map *map, const char *name)
{
    for (uint32_t i = 0; i < map->size; i++) {
        const msgpack_object_kv *at = &map->ptr[i];
        if (at->key.type == MSGPACK_OBJECT_STR && at->key.via.str.size &&
            *at->key.via.str.ptr == *name && is_text(&at->key, name, strlen(name)) &&
            at->val.type != MSGPACK_OBJECT_NIL)
            return &at->val;
    }
    return NULL;
}

static int read_struct(struct reading *reading, const msgpack_object *map,
                       const struct shape *shape, void *value)
{
    if (map->type != MSGPACK_OBJECT_MAP)
        return error_set(reading->err, "must be a map");
    memset(value, 0, shape->size);
    for (const struct field *field = shape->fields; field->name; field++) {
        const msgpack_object *object = find(&map->via.map, field->name);
        void *slot = (char *)value + field->offset;
        if (!object && field->presence == REQUIRED)
            return error_set(reading->err, "%s: is missing", field->name);
        if (object && (field->is_list ? read_list(reading, object, field, slot)
                                      : read_value(reading, object, field, slot)) < 0)
            return error_set(reading->err, "%s: %s", field->name, reading->err->text);
    }
    return 0;
}

int unpacked_read(const struct unpacked *unpacked, const struct shape *shape, void *value,
                  struct arena *arena, struct error *err)
{
    return read_struct(&(struct reading){arena, err}, &unpacked->root, shape, value);
}
