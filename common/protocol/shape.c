#include "common/protocol/shape.h"

#include <string.h>

const struct shape *shape_of_nothing(void)
{
    static const struct field no_fields[] = {{0}};
    static const struct shape shape = {0, no_fields};
    return &shape;
}

static bool field_is_empty(const struct field *field, const void *slot)
{
    if (field->is_list)
        return ((const struct any_list *)slot)->count == 0;
    switch (field->kind) {
    case KIND_TEXT:
    case KIND_JSON:
    case KIND_STRUCT:
        return !*(const void *const *)slot;
    case KIND_BYTES:
        return !((const struct bytes *)slot)->data;
    case KIND_INT:
        return *(const int64_t *)slot == 0;
    case KIND_BOOL:
        return !*(const bool *)slot;
    case KIND_MAYBE_INT:
        return !((const struct maybe_int *)slot)->known;
    case KIND_MAYBE_REAL:
        return !((const struct maybe_real *)slot)->known;
    case KIND_CHOICE:
        return *(const unsigned *)slot == 0;
    }
    g_assert_not_reached();
}

const void *field_to_send(const struct field *field, const void *value)
{
    const void *slot = (const char *)value + field->offset;
    return field->presence == OPTIONAL && field_is_empty(field, slot) ? NULL : slot;
}

bool field_is_nil(const struct field *field, const void *slot)
{
    return field->kind != KIND_INT && field->kind != KIND_BOOL && field_is_empty(field, slot);
}

size_t field_item_size(const struct field *field)
{
    if (field->kind == KIND_STRUCT)
        return field->shape()->size;
    if (field->kind == KIND_BYTES)
        return sizeof(struct bytes);
    g_assert(field->kind == KIND_TEXT);
    return sizeof(const char *);
}

static void own_fields(struct arena *arena, const struct shape *shape, char *value);

/* Replaces what the slot points to with a copy. */
static void own_value(struct arena *arena, const struct field *field, void *slot)
{
    if (field->kind == KIND_TEXT || field->kind == KIND_JSON) {
        const char **text = slot;
        *text = arena_text(arena, *text);
    } else if (field->kind == KIND_BYTES) {
        struct bytes *bytes = slot;
        bytes->data = arena_bytes(arena, bytes->data, bytes->size);
    } else if (field->kind == KIND_STRUCT) {
        const void **child = slot;
        *child = shape_copy(arena, field->shape(), *child);
    }
}

static void own_list(struct arena *arena, const struct field *field, struct any_list *list)
{
    size_t size = field_item_size(field);
    char *items = arena_bytes(arena, list->items, list->count * size);
    list->items = items;
    for (size_t i = 0; i < list->count; i++) {
        if (field->kind == KIND_STRUCT)
            own_fields(arena, field->shape(), items + i * size);
        else
            own_value(arena, field, items + i * size);
    }
}

static void own_fields(struct arena *arena, const struct shape *shape, char *value)
{
    for (const struct field *field = shape->fields; field->name; field++) {
        void *slot = value + field->offset;
        if (field_is_empty(field, slot))
            continue;
        if (field->is_list)
            own_list(arena, field, slot);
        else
            own_value(arena, field, slot);
    }
}

void *shape_copy(struct arena *arena, const struct shape *shape, const void *value)
{
    if (!value)
        return NULL;
    char *copy = arena_bytes(arena, value, shape->size);
    own_fields(arena, shape, copy);
    return copy;
}
