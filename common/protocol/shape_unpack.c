/* shape_unpack.c - msgpack to structs. The bytes come from other processes: nothing is trusted. */
#include "common/protocol/shape.h"

#include <math.h>
#include <msgpack.h>
#include <string.h>

#include "common/base/limits.h"
#include "common/protocol/packed.h"

#define ZONE_CHUNK_BYTES 1024

struct unpacked {
    msgpack_zone zone;
    msgpack_object root;
    const char *end; /* of its bytes */
    const struct sharing *sharing;
};

struct unpacked *unpacked_create(struct bytes bytes, struct error *err)
{
    if (bytes.size > MESSAGE_BYTES_MAX) {
        error_set(err, "larger than %zu MiB", MESSAGE_BYTES_MAX / MIB);
        return NULL;
    }
    /* msgpack-c allocates for the count that a header claims, so the claims are checked first. */
    if (!bytes.size || packed_value_size(bytes) != bytes.size) {
        error_set(err, "not one whole msgpack value");
        return NULL;
    }
    struct unpacked *unpacked = g_new0(struct unpacked, 1);
    unpacked->end = (const char *)bytes.data + bytes.size;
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

void unpacked_share(struct unpacked *unpacked, const struct sharing *sharing)
{
    unpacked->sharing = sharing;
}

struct reading {
    const struct unpacked *unpacked;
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
static const msgpack_object_kv *find(const msgpack_object_map *map, const char *name)
{
    for (uint32_t i = 0; i < map->size; i++) {
        const msgpack_object_kv *at = &map->ptr[i];
        if (at->key.type == MSGPACK_OBJECT_STR && at->key.via.str.size &&
            *at->key.via.str.ptr == *name && is_text(&at->key, name, strlen(name)) &&
            at->val.type != MSGPACK_OBJECT_NIL)
            return at;
    }
    return NULL;
}

/* False if the field is to be read in the usual way. */
static bool read_shared(const struct unpacked *unpacked, const msgpack_object_kv *pair,
                        const struct field *field, const void **slot)
{
    const struct sharing *sharing = unpacked->sharing;
    if (!sharing || field->kind != KIND_STRUCT || field->is_list ||
        field->shape() != sharing->shape)
        return false;
    /* A key points into the packed bytes, where its value follows it. */
    const char *start = pair->key.via.str.ptr + pair->key.via.str.size;
    size_t size = packed_value_size((struct bytes){start, (size_t)(unpacked->end - start)});
    *slot = sharing->find(sharing->context, (struct bytes){start, size});
    return *slot != NULL;
}

static int read_struct(struct reading *reading, const msgpack_object *map,
                       const struct shape *shape, void *value)
{
    if (map->type != MSGPACK_OBJECT_MAP)
        return error_set(reading->err, "must be a map");
    memset(value, 0, shape->size);
    for (const struct field *field = shape->fields; field->name; field++) {
        const msgpack_object_kv *pair = find(&map->via.map, field->name);
        void *slot = (char *)value + field->offset;
        if (!pair && field->presence == REQUIRED)
            return error_set(reading->err, "%s: is missing", field->name);
        if (!pair || read_shared(reading->unpacked, pair, field, slot))
            continue;
        if ((field->is_list ? read_list(reading, &pair->val, field, slot)
                            : read_value(reading, &pair->val, field, slot)) < 0)
            return error_set(reading->err, "%s: %s", field->name, reading->err->text);
    }
    return 0;
}

int unpacked_read(const struct unpacked *unpacked, const struct shape *shape, void *value,
                  struct arena *arena, struct error *err)
{
    return read_struct(&(struct reading){unpacked, arena, err}, &unpacked->root, shape, value);
}
