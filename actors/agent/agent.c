#include "actors/agent/agent.h"

#include <inttypes.h>

#include "actors/agent/call.h"
#include "common/text.h"

static const struct turn_end *conclude(struct lease *lease, const struct reply *reply)
{
    switch (reply->stop) {
    case STOP_LENGTH:
        return lease_failure(lease, FINISH_LENGTH, reply->text,
                             "its reply was cut off at max_tokens (%" PRId64 "); raise max_tokens",
                             lease->agent->model->max_tokens);
    case STOP_REFUSAL:
        return lease_failure(lease, FINISH_REFUSAL, reply->text, "the model refused%s%.500s",
                             text_is_blank(reply->text) ? "" : ": ", reply->text);
    case STOP_TOOL_CALLS:
        return lease_failure(lease, FINISH_ERROR, reply->text, "it called a tool, but has none");
    case STOP_NONE:
    case STOP_END:
        break;
    }
    return COPY(lease->arena, turn_end, (&(struct turn_end){FINISH_DONE, reply->text}));
}

const struct turn_end *agent_take_turn(struct lease *lease, struct http *http)
{
    struct entry_list entries = {(const void *)lease->entries->data, lease->entries->len};
    const struct entry *last = &entries.items[entries.count - 1];
    /* An earlier actor got this far. */
    if (last->reply && last->id > lease->assignment->turn)
        return conclude(lease, last->reply);
    struct attempt attempt =
        call_model(lease, http, &(struct prompt){lease->agent->instructions, entries}, 1);
    if (attempt.outcome == ATTEMPT_ABANDONED)
        return NULL;
    return attempt.reply ? conclude(lease, attempt.reply)
                         : lease_failure(lease, FINISH_ERROR, "", "%s", attempt.error);
}
