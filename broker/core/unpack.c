#include "broker/core/core.h"

#include "broker/core/state/context.h"

int core_unpack(struct core *core, struct bytes bytes, struct msg *msg, struct arena *arena,
                struct error *err)
{
    struct sharing sharing = pipeline_cache_sharing(core->runs.pipelines);
    pipeline_cache_trim(core->runs.pipelines);
    return msg_unpack_sharing(bytes, &sharing, msg, arena, err);
}
