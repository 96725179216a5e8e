#include "broker/store/blob_cache.h"

#include <string.h>

#include "broker/store/backend.h"
#include "common/protocol/blob.h"

#define CACHED_MAX 8

/* A blob that is whole in the store. */
struct cached {
    char hash[BLOB_HASH_LENGTH + 1];
    GString *content; /* NULL in a free slot */
};

struct blob_cache {
    struct store *store;
    struct cached slots[CACHED_MAX];
    size_t next;
};

struct blob_cache *blob_cache_create(struct store *store)
{
    return g_memdup2(&(struct blob_cache){store}, sizeof(struct blob_cache));
}

static void free_slot(struct cached *slot)
{
    if (slot->content)
        g_string_free(slot->content, TRUE);
    *slot = (struct cached){0};
}

void blob_cache_empty(struct blob_cache *cache)
{
    for (size_t i = 0; i < CACHED_MAX; i++)
        free_slot(&cache->slots[i]);
}

void blob_cache_destroy(struct blob_cache *cache)
{
    blob_cache_empty(cache);
    g_free(cache);
}

/* Takes the content. */
static const struct cached *remember(struct blob_cache *cache, const char *hash, GString *content)
{
    struct cached *slot = &cache->slots[cache->next++ % CACHED_MAX];
    free_slot(slot);
    g_strlcpy(slot->hash, hash, sizeof slot->hash);
    slot->content = content;
    return slot;
}

static const struct cached *store_content(struct blob_cache *cache, struct bytes content)
{
    for (const struct cached *slot = cache->slots; slot < cache->slots + CACHED_MAX; slot++)
        if (slot->content && slot->content->len == content.size &&
            memcmp(slot->content->str, content.data, content.size) == 0)
            return slot;
    struct store *store = cache->store;
    g_autoptr(Arena) arena = arena_create();
    struct blob blob = blob_of(content, arena);
    struct blob_state state = {0};
    store->backend->read_blob(store, blob.hash, 0, &state);
    if (state.size != blob.size || state.stored != blob.size) {
        for (int64_t offset = 0; offset < blob.size; offset += (int64_t)BLOB_CHUNK_BYTES)
            store->backend->put_chunk(store, blob.hash, offset,
                                      (struct bytes){(const char *)content.data + offset,
                                                     blob_chunk_size(&blob, offset)});
        store->backend->put_blob(store, &blob, blob.size, 0);
    }
    return remember(cache, blob.hash, g_string_new_len(content.data, (gssize)content.size));
}

static const char *put(void *context, struct bytes content, int64_t run_number)
{
    struct blob_cache *cache = context;
    const char *hash = store_content(cache, content)->hash;
    cache->store->backend->use_blob(cache->store, hash, run_number);
    return hash;
}

static bool append_chunk(void *content, struct bytes chunk)
{
    g_string_append_len(content, chunk.data, (gssize)chunk.size);
    return true;
}

static struct bytes get(void *context, const struct blob *blob)
{
    struct blob_cache *cache = context;
    for (const struct cached *slot = cache->slots; slot < cache->slots + CACHED_MAX; slot++)
        if (g_str_equal(slot->hash, blob->hash))
            return bytes_of(slot->content);
    g_autoptr(GString) content = g_string_new(NULL);
    for (int64_t offset = 0; offset < blob->size; offset += (int64_t)BLOB_CHUNK_BYTES)
        cache->store->backend->read_chunk(cache->store, blob->hash, offset, append_chunk, content);
    if (content->len != (size_t)blob->size)
        return (struct bytes){0};
    return bytes_of(remember(cache, blob->hash, g_steal_pointer(&content))->content);
}

struct row_blobs blob_cache_access(struct blob_cache *cache)
{
    return (struct row_blobs){put, get, cache};
}
