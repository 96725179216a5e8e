/* shape_from_json.c - JSON to structs, by way of msgpack, so that one reader checks both. */
#include "common/protocol/shape_json.h"

#include <msgpack.h>

static void pack_json(msgpack_packer *packer, json_t *value)
{
    const char *key;
    size_t index;
    json_t *child;
    if (json_is_object(value))
        msgpack_pack_map(packer, json_object_size(value));
    else if (json_is_array(value))
        msgpack_pack_array(packer, json_array_size(value));
    else if (json_is_string(value))
        msgpack_pack_str_with_body(packer, json_string_value(value), json_string_length(value));
    else if (json_is_integer(value))
        msgpack_pack_int64(packer, json_integer_value(value));
    else if (json_is_real(value))
        msgpack_pack_double(packer, json_real_value(value));
    else if (json_is_boolean(value))
        (json_is_true(value) ? msgpack_pack_true : msgpack_pack_false)(packer);
    else
        msgpack_pack_nil(packer);
    json_object_foreach (value, key, child) {
        msgpack_pack_str_with_body(packer, key, strlen(key));
        pack_json(packer, child);
    }
    json_array_foreach (value, index, child)
        pack_json(packer, child);
}

int shape_from_json(json_t *object, const struct shape *shape, void *value, struct arena *arena,
                    struct error *err)
{
    msgpack_sbuffer buffer;
    msgpack_packer packer;
    msgpack_sbuffer_init(&buffer);
    msgpack_packer_init(&packer, &buffer, msgpack_sbuffer_write);
    pack_json(&packer, object);
    int status = shape_unpack((struct bytes){buffer.data, buffer.size}, shape, value, arena, err);
    msgpack_sbuffer_destroy(&buffer);
    return status;
}
