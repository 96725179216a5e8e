#include "common/protocol/shape_json.h"

static json_t *value_to_json(const struct field *field, const void *slot)
{
    switch (field->kind) {
    case KIND_TEXT:
        return json_string(*(const char *const *)slot);
    case KIND_JSON: {
        const char *text = *(const char *const *)slot;
        json_t *value = json_read(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        return value ? value : json_string(text);
    }
    case KIND_BYTES: {
        const struct bytes *bytes = slot;
        g_autofree char *encoded = g_base64_encode(bytes->data, bytes->size);
        return json_string(encoded);
    }
    case KIND_INT:
        return json_integer(*(const int64_t *)slot);
    case KIND_BOOL:
        return json_boolean(*(const bool *)slot);
    case KIND_MAYBE_INT:
        return json_integer(((const struct maybe_int *)slot)->value);
    case KIND_MAYBE_REAL:
        return json_real(((const struct maybe_real *)slot)->value);
    case KIND_CHOICE:
        return json_string(field->choices[*(const unsigned *)slot]);
    case KIND_STRUCT:
        return shape_to_json(field->shape(), field->is_list ? slot : *(const void *const *)slot);
    }
    g_assert_not_reached();
}

static json_t *field_to_json(const struct field *field, const void *slot)
{
    if (!field->is_list)
        return field_is_nil(field, slot) ? json_null() : value_to_json(field, slot);
    const struct any_list *list = slot;
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(
            array, value_to_json(field, (const char *)list->items + i * field_item_size(field)));
    return array;
}

json_t *parts_to_json(const struct part *parts, size_t part_count)
{
    json_t *object = json_object();
    for (const struct part *part = parts; part < parts + part_count; part++) {
        for (const struct field *field = part->shape->fields; field->name; field++) {
            const void *slot = field_to_send(field, part->value);
            if (slot)
                json_object_set_new(object, field->name, field_to_json(field, slot));
        }
    }
    return object;
}

json_t *shape_to_json(const struct shape *shape, const void *value)
{
    return parts_to_json(&(struct part){shape, value}, 1);
}

char *json_to_line(const json_t *value)
{
    g_autofree char *text = json_write(value, JSON_COMPACT);
    return g_strconcat(text, "\n", NULL);
}
