/* shape_pack.c - structs to msgpack. */
#include "common/protocol/shape.h"

#include <msgpack.h>
#include <string.h>

/* More than the parts of any message or record have together. */
#define MAP_FIELDS_MAX 96

/* A sum of numbers from a peer can pass the limit. It is capped, since a record that held it could
 * never be read again. */
static void pack_int(msgpack_packer *packer, int64_t number)
{
    msgpack_pack_int64(packer, MIN(number, SHAPE_INT_MAX));
}

static void pack_parts(msgpack_packer *packer, const struct part *parts, size_t part_count);

static void pack_text(msgpack_packer *packer, const char *text)
{
    msgpack_pack_str_with_body(packer, text, strlen(text));
}

static void pack_value(msgpack_packer *packer, const struct field *field, const void *slot)
{
    switch (field->kind) {
    case KIND_TEXT:
    case KIND_JSON:
        pack_text(packer, *(const char *const *)slot);
        return;
    case KIND_BYTES: {
        const struct bytes *bytes = slot;
        msgpack_pack_bin_with_body(packer, bytes->data, bytes->size);
        return;
    }
    case KIND_INT:
        pack_int(packer, *(const int64_t *)slot);
        return;
    case KIND_BOOL:
        (*(const bool *)slot ? msgpack_pack_true : msgpack_pack_false)(packer);
        return;
    case KIND_MAYBE_INT:
        pack_int(packer, ((const struct maybe_int *)slot)->value);
        return;
    case KIND_MAYBE_REAL:
        msgpack_pack_double(packer, ((const struct maybe_real *)slot)->value);
        return;
    case KIND_CHOICE:
        pack_text(packer, field->choices[*(const unsigned *)slot]);
        return;
    case KIND_STRUCT:
        pack_parts(packer, &(struct part){field->shape(), field->is_list ? slot : *(void **)slot},
                   1);
        return;
    }
}

static void pack_field(msgpack_packer *packer, const struct field *field, const void *slot)
{
    pack_text(packer, field->name);
    if (field->is_list) {
        const struct any_list *list = slot;
        msgpack_pack_array(packer, list->count);
        for (size_t i = 0; i < list->count; i++)
            pack_value(packer, field, (const char *)list->items + i * field_item_size(field));
    } else if (field_is_nil(field, slot)) {
        msgpack_pack_nil(packer);
    } else {
        pack_value(packer, field, slot);
    }
}

static void pack_parts(msgpack_packer *packer, const struct part *parts, size_t part_count)
{
    struct {
        const struct field *field;
        const void *slot;
    } sent[MAP_FIELDS_MAX];
    size_t count = 0;
    for (const struct part *part = parts; part < parts + part_count; part++) {
        for (const struct field *field = part->shape->fields; field->name; field++) {
            g_assert(count < MAP_FIELDS_MAX);
            sent[count].field = field;
            sent[count].slot = field_to_send(field, part->value);
            count += sent[count].slot != NULL;
        }
    }
    msgpack_pack_map(packer, count);
    for (size_t i = 0; i < count; i++)
        pack_field(packer, sent[i].field, sent[i].slot);
}

/* Most pieces are a few bytes, for which g_string_append_len costs several times the copy. */
static int append(void *context, const char *bytes, size_t size)
{
    GString *out = context;
    if (size && out->len + size < out->allocated_len) {
        memcpy(out->str + out->len, bytes, size);
        out->str[out->len += size] = '\0';
    } else {
        g_string_append_len(out, bytes, (gssize)size);
    }
    return 0;
}

void shape_pack(GString *out, const struct part *parts, size_t part_count)
{
    msgpack_packer packer;
    msgpack_packer_init(&packer, out, append);
    pack_parts(&packer, parts, part_count);
}

static int measure(void *total, UNUSED const char *bytes, size_t size)
{
    *(size_t *)total += size;
    return 0;
}

size_t shape_packed_size(const struct shape *shape, const void *value)
{
    size_t total = 0;
    msgpack_packer packer;
    msgpack_packer_init(&packer, &total, measure);
    pack_parts(&packer, &(struct part){shape, value}, 1);
    return total;
}
