/* pipeline_cache.h - one copy of a pipeline for all the messages and runs that have it, so that the
 * rows of a batch do not each unpack, check, hash and copy it. */
#ifndef BROKER_CORE_STATE_PIPELINE_CACHE_H
#define BROKER_CORE_STATE_PIPELINE_CACHE_H
#include "common/base/sha256.h"
#include "common/protocol/message.h"

struct pipeline_cache *pipeline_cache_create(void);
void pipeline_cache_destroy(struct pipeline_cache *cache);

/* To unpack with. A pipeline that it gives lasts until pipeline_cache_trim, or while it is held. */
struct sharing pipeline_cache_sharing(struct pipeline_cache *cache);
/* Makes room for others. */
void pipeline_cache_trim(struct pipeline_cache *cache);

/* These take any pipeline, and are quick for one that the cache gave. */
int pipeline_cache_check(struct pipeline_cache *cache, const struct pipeline *pipeline,
                         struct error *err);
/* Like msg_digest, but the digest of a submission's pipeline stands for that pipeline. */
struct msg_digest pipeline_cache_digest(struct pipeline_cache *cache, const struct msg *msg,
                                        const char *salt);

/* NULL unless the cache, which may be NULL, gave this pipeline. A hold may outlast the cache. */
struct shared_pipeline *pipeline_cache_hold(struct pipeline_cache *cache,
                                            const struct pipeline *pipeline);
/* Accepts NULL. */
void shared_pipeline_release(struct shared_pipeline *shared);
/* The digest of any agent. It is worked out only once for those of `shared`, which may be NULL. */
struct sha256_text shared_pipeline_agent_digest(struct shared_pipeline *shared,
                                                const struct agent *agent);
#endif
