#include "common/protocol/blob.h"

#include <string.h>

#include "common/base/sha256.h"

struct blob blob_of(struct bytes content, struct arena *arena)
{
    return (struct blob){arena_text(arena, sha256_of(content.data, content.size).text),
                         (int64_t)content.size};
}

bool blob_hash_is_valid(const char *hash)
{
    return strspn(hash, "0123456789abcdef") == BLOB_HASH_LENGTH && !hash[BLOB_HASH_LENGTH];
}

size_t blob_chunk_size(const struct blob *blob, int64_t offset)
{
    return MIN((size_t)(blob->size - offset), BLOB_CHUNK_BYTES);
}

const struct blob *blob_find(struct part part,
                             bool (*visit)(void *context, const struct blob *blob), void *context)
{
    if (part.shape == blob_shape())
        return visit(context, part.value) ? NULL : part.value;
    for (const struct field *field = part.shape->fields; field->name; field++) {
        if (field->kind != KIND_STRUCT)
            continue;
        const void *slot = (const char *)part.value + field->offset;
        const void *child = *(const void *const *)slot;
        size_t count = field->is_list ? ((const struct any_list *)slot)->count : child != NULL;
        for (size_t i = 0; i < count; i++) {
            const struct shape *shape = field->shape();
            const struct blob *found = blob_find(
                (struct part){shape, (const char *)child + i * shape->size}, visit, context);
            if (found)
                return found;
        }
    }
    return NULL;
}
