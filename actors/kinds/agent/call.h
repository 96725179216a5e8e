/* call.h - one model call under a lease. Each attempt reserves its cost with the broker first and
 * settles it afterwards, and the broker says whether and on which model to try again. */
#ifndef ACTORS_KINDS_AGENT_CALL_H
#define ACTORS_KINDS_AGENT_CALL_H
#include "actors/model/encoder.h"
#include "actors/model/model.h"
#include "actors/runtime/lease.h"

/* What one call of a turn leaves for the next, so that the history is not downloaded and encoded
 * again. It starts zeroed. */
struct call_cache {
    struct encoder *encoder;
    GHashTable *blobs; /* as in struct prompt */
};
void call_cache_clear(struct call_cache *cache);

/* The last attempt, in the lease's arena. It is ATTEMPT_ABANDONED only if the broker wants the
 * lease back, and never ATTEMPT_RETRYABLE. */
struct attempt call_model(struct lease *lease, struct http *http, struct call_cache *cache,
                          const struct prompt *prompt, int64_t step);
/* The same, for a summary that replaces the first `entries` of the transcript. */
struct attempt call_for_summary(struct lease *lease, struct http *http, const struct prompt *prompt,
                                int64_t step, size_t entries);
#endif
