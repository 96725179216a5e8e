#include "actors/kinds/agent/request_sources.h"

#include "actors/runtime/lease_blobs.h"
#include "common/protocol/blob.h"

static const struct blob *store(struct lease *lease, const struct shape *shape, const void *value,
                                struct arena *arena, struct error *err)
{
    g_autoptr(Arena) scratch = arena_create();
    struct bytes content = recording_pack(shape, value, scratch);
    struct blob blob = blob_of(content, scratch);
    return lease_upload(lease, &blob, content, err) < 0 ? NULL : COPY(arena, blob, &blob);
}

int request_sources_store_servers(struct lease *lease, const struct server_listing *listing,
                                  struct error *err)
{
    if (!listing->servers.count)
        return 0;
    lease->servers = store(lease, server_listing_shape(), listing, lease->arena, err);
    return lease->servers ? 0 : -1;
}

int request_sources_describe(struct lease *lease, const struct prompt *prompt,
                             struct reservation *reservation, struct arena *arena,
                             struct error *err)
{
    if (lease->agent->external)
        return 0;
    struct request_sources *sources = arena_new(arena, struct request_sources, 1);
    reservation->sources = sources;
    if (!reservation->purpose) {
        sources->servers = lease->servers;
        return 0;
    }
    struct whole_prompt whole = {prompt->instructions, prompt->entries};
    sources->prompt = store(lease, whole_prompt_shape(), &whole, arena, err);
    return sources->prompt ? 0 : -1;
}
