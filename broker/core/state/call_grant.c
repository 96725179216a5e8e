#include "broker/core/state/call_grant.h"

struct msg_proceed lease_call_grant(const struct core *core, const struct lease *lease)
{
    const struct call *call = lease->turn->open_call;
    return (struct msg_proceed){.call = call->id,
                                .attempt = lease->turn->attempts.count + 1,
                                .fallback = (int64_t)call->fallback,
                                .max_tokens = call->max_tokens,
                                .script_reply = call->script_reply,
                                .held_tokens = call->held_tokens,
                                .unwatched = !core->effects.is_watched(
                                    core->effects.context, lease->turn->activation->run->id)};
}

bool lease_has_first_call(const struct lease *lease)
{
    const struct call *call = lease->turn->open_call;
    return call && call->lease == lease && !lease->last_report;
}
