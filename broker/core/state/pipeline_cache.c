#include "broker/core/state/pipeline_cache.h"

#include <string.h>

#include "common/base/limits.h"
#include "common/pipeline/pipeline.h"

/* Trimming keeps half of these. While the cache is full, further pipelines are not shared. */
#define CACHED_MAX 16

/* Counts its references. */
struct shared_pipeline {
    struct arena *arena;
    struct bytes packed;
    struct pipeline pipeline;
    struct msg_digest digest;          /* empty until it is needed */
    struct sha256_text *agent_digests; /* the same, for each of its agents */
    bool is_valid;                     /* it has passed pipeline_check */
};

struct pipeline_cache {
    GQueue entries; /* the latest used first */
};

struct pipeline_cache *pipeline_cache_create(void)
{
    return g_new0(struct pipeline_cache, 1);
}

static void clear_shared(void *shared)
{
    arena_destroy(((struct shared_pipeline *)shared)->arena);
}

void shared_pipeline_release(struct shared_pipeline *shared)
{
    if (shared)
        g_rc_box_release_full(shared, clear_shared);
}

void pipeline_cache_destroy(struct pipeline_cache *cache)
{
    g_queue_clear_full(&cache->entries, (GDestroyNotify)shared_pipeline_release);
    g_free(cache);
}

void pipeline_cache_trim(struct pipeline_cache *cache)
{
    while (cache->entries.length > CACHED_MAX / 2)
        shared_pipeline_release(g_queue_pop_tail(&cache->entries));
}

static const struct pipeline *add(struct pipeline_cache *cache, struct bytes packed)
{
    struct shared_pipeline *shared = g_rc_box_new0(struct shared_pipeline);
    struct error unused;
    shared->arena = arena_create();
    if (shape_unpack(packed, pipeline_shape(), &shared->pipeline, shared->arena, &unused) < 0) {
        shared_pipeline_release(shared);
        return NULL;
    }
    shared->packed =
        (struct bytes){arena_bytes(shared->arena, packed.data, packed.size), packed.size};
    shared->agent_digests =
        arena_new(shared->arena, struct sha256_text, shared->pipeline.agents.count);
    g_queue_push_head(&cache->entries, shared);
    return &shared->pipeline;
}

static const void *find_packed(void *context, struct bytes packed)
{
    struct pipeline_cache *cache = context;
    for (GList *link = cache->entries.head; link; link = link->next) {
        const struct shared_pipeline *shared = link->data;
        if (shared->packed.size != packed.size ||
            memcmp(shared->packed.data, packed.data, packed.size) != 0)
            continue;
        g_queue_unlink(&cache->entries, link);
        g_queue_push_head_link(&cache->entries, link);
        return &shared->pipeline;
    }
    bool has_room = cache->entries.length < CACHED_MAX && packed.size <= PIPELINE_BYTES_MAX;
    return has_room ? add(cache, packed) : NULL;
}

struct sharing pipeline_cache_sharing(struct pipeline_cache *cache)
{
    return (struct sharing){pipeline_shape(), find_packed, cache};
}

static struct shared_pipeline *entry_of(const struct pipeline_cache *cache,
                                        const struct pipeline *pipeline)
{
    for (GList *link = cache ? cache->entries.head : NULL; link; link = link->next)
        if (&((struct shared_pipeline *)link->data)->pipeline == pipeline)
            return link->data;
    return NULL;
}

struct shared_pipeline *pipeline_cache_hold(struct pipeline_cache *cache,
                                            const struct pipeline *pipeline)
{
    struct shared_pipeline *shared = entry_of(cache, pipeline);
    return shared ? g_rc_box_acquire(shared) : NULL;
}

int pipeline_cache_check(struct pipeline_cache *cache, const struct pipeline *pipeline,
                         struct error *err)
{
    struct shared_pipeline *shared = entry_of(cache, pipeline);
    if (!(shared && shared->is_valid) && pipeline_check(pipeline, err) < 0)
        return -1;
    if (shared)
        shared->is_valid = true;
    return 0;
}

static struct msg_digest digest_of(struct pipeline_cache *cache, const struct pipeline *pipeline)
{
    struct shared_pipeline *shared = entry_of(cache, pipeline);
    if (shared && *shared->digest.text)
        return shared->digest;
    struct msg_digest digest =
        msg_digest(&(struct msg){.type = MSG_SUBMIT, .submit.pipeline = pipeline}, "");
    if (shared)
        shared->digest = digest;
    return digest;
}

struct msg_digest pipeline_cache_digest(struct pipeline_cache *cache, const struct msg *msg,
                                        const char *salt)
{
    if (msg->type != MSG_SUBMIT)
        return msg_digest(msg, salt);
    struct msg rest = *msg;
    rest.submit.pipeline = NULL;
    g_autofree char *both = g_strconcat(digest_of(cache, msg->submit.pipeline).text, salt, NULL);
    return msg_digest(&rest, both);
}

static struct sha256_text agent_digest(const struct agent *agent)
{
    g_autoptr(GString) packed = g_string_sized_new(KIB);
    shape_pack(packed, &(struct part){agent_shape(), agent}, 1);
    return sha256_of(packed->str, packed->len);
}

struct sha256_text shared_pipeline_agent_digest(struct shared_pipeline *shared,
                                                const struct agent *agent)
{
    for (size_t i = 0; shared && i < shared->pipeline.agents.count; i++) {
        if (&shared->pipeline.agents.items[i] != agent)
            continue;
        if (!*shared->agent_digests[i].text)
            shared->agent_digests[i] = agent_digest(agent);
        return shared->agent_digests[i];
    }
    return agent_digest(agent);
}
