#include "common/protocol/packed.h"

/* A value takes a byte on the wire and far more once parsed, so their number has its own limit. */
#define VALUES_MAX 1000000

/* How a msgpack value goes on after its first byte. */
struct layout {
    unsigned count_bytes; /* the width of the count that follows, if one does */
    uint64_t count;       /* otherwise the count itself */
    unsigned values_each; /* 1 for an array, 2 for a map, 0 when the count is of bytes */
};

static inline bool layout_of(uint8_t first, struct layout *layout)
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

/* Moves *at past a scalar, or past the head of an array or a map. */
static inline bool take(const uint8_t **at, const uint8_t *end, struct layout *layout)
{
    if (*at == end || !layout_of(*(*at)++, layout) || layout->count_bytes > (size_t)(end - *at))
        return false;
    for (unsigned i = 0; i < layout->count_bytes; i++)
        layout->count = layout->count << 8 | *(*at)++;
    if (layout->values_each)
        return true;
    if (layout->count > (size_t)(end - *at))
        return false;
    *at += layout->count;
    return true;
}

size_t packed_value_size(struct bytes bytes)
{
    if (!bytes.size)
        return 0;
    const uint8_t *start = bytes.data, *at = start, *end = start + bytes.size;
    uint64_t awaited = 1;
    for (uint64_t seen = 0; awaited > 0; awaited--, seen++) {
        struct layout layout;
        if (awaited > (size_t)(end - at) || seen + awaited > VALUES_MAX || !take(&at, end, &layout))
            return 0;
        awaited += layout.count * layout.values_each;
    }
    return (size_t)(at - start);
}

bool packed_next_text(struct bytes *rest, size_t size_min, struct bytes *text)
{
    if (!rest->size)
        return false;
    const uint8_t *at = rest->data, *end = at + rest->size;
    struct layout layout;
    for (const uint8_t *first = at; take(&at, end, &layout); first = at) {
        bool is_text = (*first >= 0xa0 && *first <= 0xbf) || (*first >= 0xd9 && *first <= 0xdb);
        if (is_text && layout.count >= size_min) {
            *text = (struct bytes){at - layout.count, layout.count};
            *rest = (struct bytes){at, (size_t)(end - at)};
            return true;
        }
    }
    return false;
}
