#include "actors/kinds/agent/scripted.h"

#include <inttypes.h>

struct attempt scripted_attempt(struct lease *lease, int64_t number)
{
    static const struct usage no_tokens = {0};
    struct arena *arena = lease->arena;
    struct scripted_reply_list replies = lease->model.script->replies;
    if (number < 1 || (size_t)number > replies.count)
        return (struct attempt){
            ATTEMPT_FAILED,
            .error = arena_printf(arena, "the script %s has no reply %" PRId64 " for %s; add one",
                                  lease->model.name, number, lease->agent->name)};
    const struct scripted_reply *written = &replies.items[number - 1];
    struct tool_call *calls = arena_new(arena, struct tool_call, written->calls.count);
    for (size_t i = 0; i < written->calls.count; i++)
        calls[i] =
            (struct tool_call){arena_printf(arena, "call_%" PRId64 "_%zu", number, i + 1),
                               written->calls.items[i].tool, written->calls.items[i].arguments};
    struct reply *reply = arena_new(arena, struct reply, 1);
    *reply = (struct reply){written->text,
                            written->calls.count ? STOP_TOOL_CALLS : STOP_END,
                            {calls, written->calls.count}};
    lease_stream(lease, reply->text);
    return (struct attempt){ATTEMPT_REPLIED, reply, &no_tokens};
}
