#include "broker/core/handlers/blobs.h"

#include "broker/core/state/checkpoint.h"
#include "broker/core/state/run_cache.h"
#include "common/base/sha256.h"
#include "common/protocol/blob.h"

/* How long a blob that no run refers to yet is safe from a prune. */
#define UNUSED_BLOB_MS 3600000

/* With a run, `is_used` says whether that run refers to the blob. */
static struct blob_state state_of(struct core *core, const char *hash, const struct run *run)
{
    struct blob_state state = {0};
    if (blob_hash_is_valid(hash))
        core->effects.read_blob(core->effects.context, hash, run ? run->number : 0, &state);
    return state;
}

static bool is_whole(struct blob_state state)
{
    return state.exists && state.stored == state.size;
}

static bool is_stored(void *core, const struct blob *blob)
{
    struct blob_state state = state_of(core, blob->hash, NULL);
    return is_whole(state) && state.size == blob->size;
}

int blobs_check_request(struct core *core, struct request *request, struct error *err)
{
    struct part parts[MSG_PART_COUNT];
    msg_parts(request->msg, parts);
    const struct blob *missing = blob_find(parts[MSG_PART_COUNT - 1], is_stored, core);
    if (!missing)
        return 0;
    return refuse(request, REFUSAL_INVALID,
                  error_set(err, "the broker has no blob %.64s of that size; upload it first",
                            missing->hash));
}

/* A worker's key reaches only the runs that its actors have been given. Sets *lease to the one
 * that the message names, or to NULL for a client. If that lease is too old to be in memory, the
 * request is answered here. */
static int find_lease(struct core *core, struct request *request, const struct lease **lease,
                      struct error *err)
{
    const struct msg *msg = request->msg;
    *lease = NULL;
    if (!msg->lease && request->role != PEER_WORKER)
        return 0;
    if (!(request->run = run_cache_require(core, msg->run, err)))
        return -1;
    if (checkpoint_skipped_lease(request->run, msg->lease)) {
        request->answer.type = MSG_HALT;
        return 0;
    }
    *lease = g_hash_table_lookup(request->run->leases.by_epoch, &msg->lease);
    if (!*lease || !g_str_equal((*lease)->actor, request->peer))
        return error_set(err, "that lease was not given to this actor");
    return 0;
}

static bool add_to_checksum(void *checksum, struct bytes chunk)
{
    sha256_update(checksum, chunk.size, chunk.data);
    return true;
}

/* Otherwise one sender could choose what another's runs read under that hash. */
static bool matches_its_hash(struct core *core, const struct blob *blob)
{
    struct sha256_ctx checksum;
    sha256_init(&checksum);
    for (int64_t offset = 0; offset < blob->size; offset += (int64_t)BLOB_CHUNK_BYTES)
        core->effects.read_chunk(core->effects.context, blob->hash, offset, add_to_checksum,
                                 &checksum);
    return g_str_equal(sha256_so_far(&checksum).text, blob->hash);
}

static int check_upload(const struct msg_upload *upload, struct blob_state state, struct error *err)
{
    const struct blob *blob = upload->blob;
    if (!blob_hash_is_valid(blob->hash))
        return error_set(err, "a blob's hash is its SHA-256, in lower-case hexadecimal");
    if (blob->size > (int64_t)BLOB_BYTES_MAX)
        return error_set(err, "a blob may have at most %zu MiB", BLOB_BYTES_MAX / MIB);
    if (is_whole(state) && state.size != blob->size)
        return error_set(err, "the blob %s has another size", blob->hash);
    if (upload->data.size && (upload->offset >= blob->size ||
                              upload->data.size != blob_chunk_size(blob, upload->offset)))
        return error_set(err, "each chunk of a blob has %zu bytes, or all that is left",
                         BLOB_CHUNK_BYTES);
    return 0;
}

/* A chunk is taken only if it is the next, so repeats and several senders at once do no harm. */
int on_upload(struct core *core, struct request *request, struct error *err)
{
    const struct effects *effects = &core->effects;
    const struct msg_upload *upload = &request->msg->upload;
    const struct blob *blob = upload->blob;
    const struct lease *lease;
    if (find_lease(core, request, &lease, err) < 0)
        return -1;
    if (request->answer.type)
        return 0;
    struct blob_state state = state_of(core, blob->hash, NULL);
    if (refuse(request, REFUSAL_INVALID, check_upload(upload, state, err)) < 0)
        return -1;
    int64_t stored = state.size == blob->size ? state.stored : 0;
    if (upload->data.size && upload->offset == stored) {
        effects->put_chunk(effects->context, blob->hash, stored, upload->data);
        stored += (int64_t)upload->data.size;
    }
    bool is_wrong = stored == blob->size && !is_whole(state) && !matches_its_hash(core, blob);
    if (blob->size || !is_wrong)
        effects->put_blob(effects->context, blob, is_wrong ? 0 : stored,
                          core->now.wall_ms + UNUSED_BLOB_MS);
    if (is_wrong)
        return refuse(request, REFUSAL_INVALID,
                      error_set(err, "what was uploaded does not have the hash %s", blob->hash));
    /* So that no prune can come between this and the report that refers to it. */
    if (lease && stored == blob->size)
        effects->use_blob(effects->context, blob->hash, request->run->number);
    request->answer = (struct msg){.type = MSG_UPLOADED, .uploaded = {stored}};
    return 0;
}

static bool answer_with_chunk(void *context, struct bytes chunk)
{
    struct request *request = context;
    chunk.data = arena_bytes(request->arena, chunk.data, chunk.size);
    request->answer = (struct msg){.type = MSG_CHUNK, .chunk = {chunk}};
    return false;
}

int on_download(struct core *core, struct request *request, struct error *err)
{
    const struct msg_download *download = &request->msg->download;
    const struct lease *lease;
    if (find_lease(core, request, &lease, err) < 0)
        return -1;
    if (request->answer.type)
        return 0;
    if (lease && !lease->held) {
        request->answer.type = MSG_HALT;
        return 0;
    }
    struct blob_state state = state_of(core, download->hash, request->run);
    if (!state.is_used)
        return error_set(err, "run %s has no blob %.64s", request->run->id, download->hash);
    if (download->offset < state.size)
        core->effects.read_chunk(core->effects.context, download->hash, download->offset,
                                 answer_with_chunk, request);
    if (request->answer.type)
        return 0;
    return refuse(request, REFUSAL_INVALID,
                  error_set(err, "no chunk of that blob starts at that offset"));
}
