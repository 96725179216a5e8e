/* shape_pack.c - structs to msgpack. */
#include "common/protocol/shape.h"

#include <msgpack.h>
#include <string.h>

/* More than the parts of any message or record have together. */
#define MAP_FIELDS_MAX 96

struct sink {
    GString *out; /* NULL to only measure */
    size_t measured;
};

/* Most pieces are a few bytes, for which g_string_append_len costs several times the copy. This
 * leaves the string without its NUL. */
static inline int append(void *context, const char *bytes, size_t size)
{
    struct sink *sink = context;
    GString *out = sink->out;
    if (!out) {
        sink->measured += size;
    } else if (size && out->len + size < out->allocated_len) {
        memcpy(out->str + out->len, bytes, size);
        out->len += size;
    } else {
        g_string_append_len(out, bytes, (gssize)size);
    }
    return 0;
}

/* Made for each use, so that the compiler knows the callback and can inline it. */
#define PACKER(sink) (&(msgpack_packer){(sink), append})

/* A sum of numbers from a peer can pass the limit. It is capped, since a record that held it could
 * never be read again. */
static void pack_int(struct sink *sink, int64_t number)
{
    msgpack_pack_int64(PACKER(sink), MIN(number, SHAPE_INT_MAX));
}

static void pack_parts(struct sink *sink, const struct part *parts, size_t part_count);

static void pack_text(struct sink *sink, const char *text)
{
    msgpack_pack_str_with_body(PACKER(sink), text, strlen(text));
}

static void pack_value(struct sink *sink, const struct field *field, const void *slot)
{
    switch (field->kind) {
    case KIND_TEXT:
    case KIND_JSON:
        pack_text(sink, *(const char *const *)slot);
        return;
    case KIND_BYTES: {
        const struct bytes *bytes = slot;
        msgpack_pack_bin_with_body(PACKER(sink), bytes->data, bytes->size);
        return;
    }
    case KIND_INT:
        pack_int(sink, *(const int64_t *)slot);
        return;
    case KIND_BOOL:
        (*(const bool *)slot ? msgpack_pack_true : msgpack_pack_false)(PACKER(sink));
        return;
    case KIND_MAYBE_INT:
        pack_int(sink, ((const struct maybe_int *)slot)->value);
        return;
    case KIND_MAYBE_REAL:
        msgpack_pack_double(PACKER(sink), ((const struct maybe_real *)slot)->value);
        return;
    case KIND_CHOICE:
        pack_text(sink, field->choices[*(const unsigned *)slot]);
        return;
    case KIND_STRUCT:
        pack_parts(sink, &(struct part){field->shape(), field->is_list ? slot : *(void **)slot}, 1);
        return;
    }
}

static void pack_field(struct sink *sink, const struct field *field, const void *slot)
{
    pack_text(sink, field->name);
    if (field->is_list) {
        const struct any_list *list = slot;
        msgpack_pack_array(PACKER(sink), list->count);
        for (size_t i = 0; i < list->count; i++)
            pack_value(sink, field, (const char *)list->items + i * field_item_size(field));
    } else if (field_is_nil(field, slot)) {
        msgpack_pack_nil(PACKER(sink));
    } else {
        pack_value(sink, field, slot);
    }
}

static void pack_parts(struct sink *sink, const struct part *parts, size_t part_count)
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
    msgpack_pack_map(PACKER(sink), count);
    for (size_t i = 0; i < count; i++)
        pack_field(sink, sent[i].field, sent[i].slot);
}

void shape_pack(GString *out, const struct part *parts, size_t part_count)
{
    pack_parts(&(struct sink){out}, parts, part_count);
    out->str[out->len] = '\0';
}

size_t shape_packed_size(const struct shape *shape, const void *value)
{
    struct sink sink = {0};
    pack_parts(&sink, &(struct part){shape, value}, 1);
    return sink.measured;
}
