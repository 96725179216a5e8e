/* blob.h - large or binary content, which is stored once under its hash.
 *
 * Messages and records refer to it with a `struct blob` (transcript.def), at any depth. The broker
 * refuses a message that refers to a blob it does not have, and keeps a blob until every run with
 * a record that refers to it has been pruned. A new field of that shape needs no further code. */
#ifndef COMMON_PROTOCOL_BLOB_H
#define COMMON_PROTOCOL_BLOB_H
#include "common/base/limits.h"
#include "common/protocol/types.h"

#define BLOB_BYTES_MAX (64 * MIB)
/* Every chunk but a blob's last has exactly this size. */
#define BLOB_CHUNK_BYTES (1 * MIB)
/* SHA-256, in lower-case hexadecimal. */
#define BLOB_HASH_LENGTH 64

/* The hash is put in the arena. */
struct blob blob_of(struct bytes content, struct arena *arena);
bool blob_hash_is_valid(const char *hash);
/* The size of the chunk that starts at that offset. */
size_t blob_chunk_size(const struct blob *blob, int64_t offset);

/* Calls `visit` for each blob in the part, until it returns false. Returns that blob, or NULL. */
const struct blob *blob_find(struct part part,
                             bool (*visit)(void *context, const struct blob *blob), void *context);
#endif
