/* packed.h - finds the values in msgpack bytes, without unpacking them. Nothing is trusted. */
#ifndef COMMON_PROTOCOL_PACKED_H
#define COMMON_PROTOCOL_PACKED_H
#include "common/protocol/shape.h"

/* The size of the value that the bytes start with. 0 unless it is whole, and within the limit on
 * the number of values. */
size_t packed_value_size(struct bytes bytes);

/* Finds the next text of at least `size_min` bytes, at any depth, and moves *rest past it. */
bool packed_next_text(struct bytes *rest, size_t size_min, struct bytes *text);
#endif
