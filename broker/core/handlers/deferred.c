#include "broker/core/handlers/deferred.h"

#include "broker/core/state/result.h"
#include "broker/core/state/run_cache.h"

/* Past these a request is dropped, and its client asks again. No sound one is near that size. */
#define DEFERRED_MAX 256
#define DEFERRED_BYTES_MAX (64 * KIB)

static bool load_slice(struct core *core, const struct msg *msg)
{
    struct run *run;
    if (!run_cache_load_slice(core, msg->run, &run))
        return false;
    return !run || msg->type != MSG_SHOW || !result_needs_skipped(run, &msg->show) ||
           run_cache_load_whole_slice(core, run);
}

static bool is_kept(const struct core *core, const struct request *request)
{
    for (const GList *link = core->deferred.head; link; link = link->next) {
        const struct deferred *kept = link->data;
        if (kept->id && kept->id == request->msg->id && g_str_equal(kept->peer.text, request->peer))
            return true;
    }
    return false;
}

bool deferred_keep_if_unready(struct core *core, const struct request *request)
{
    if (is_kept(core, request))
        return true;
    if (!request->msg->run || load_slice(core, request->msg))
        return false;
    g_autoptr(GString) packed = g_string_new(NULL);
    msg_pack(packed, request->msg);
    if (core->deferred.length == DEFERRED_MAX || packed->len > DEFERRED_BYTES_MAX)
        return true;
    struct deferred *kept = g_malloc(sizeof *kept + packed->len);
    *kept = (struct deferred){peer_of(request->peer), request->role, request->msg->id, packed->len};
    memcpy(kept->packed, packed->str, packed->len);
    g_queue_push_tail(&core->deferred, kept);
    return true;
}

struct deferred *deferred_take(struct core *core)
{
    /* Nobody waits for what is still partly loaded. */
    if (!core->deferred.length)
        g_hash_table_remove_all(core->runs.loaders);
    return g_queue_pop_head(&core->deferred);
}
