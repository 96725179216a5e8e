#include "common/protocol/recording.h"

#include "common/protocol/define.h"

#include "common/protocol/recording.def"

struct bytes recording_pack(const struct shape *shape, const void *value, struct arena *arena)
{
    GString *packed = g_string_new(NULL);
    shape_pack(packed, &(struct part){shape, value}, 1);
    size_t size = packed->len;
    return (struct bytes){arena_adopt(arena, g_string_free(packed, FALSE)), size};
}
