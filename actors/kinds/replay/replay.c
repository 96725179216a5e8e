#include "actors/kinds/replay/replay.h"

#include "actors/kinds/agent/agent.h"
#include "actors/runtime/lease_blobs.h"
#include "actors/tools/toolbox.h"

static int fetch(struct lease *lease, const struct blob *blob, const struct shape *shape,
                 void *value, struct error *err)
{
    g_autoptr(Arena) scratch = arena_create();
    struct bytes content;
    if (lease_download(lease, blob, &content, scratch, err) < 0)
        return -1;
    return shape_unpack(content, shape, value, lease->arena, err);
}

static int load_recorded_turn(struct lease *lease, struct error *err)
{
    const struct replay_position *position = lease->assignment->replay;
    struct recorded_turn *turn = arena_new(lease->arena, struct recorded_turn, 1);
    if (position->recorded &&
        fetch(lease, position->recorded, recorded_turn_shape(), turn, err) < 0)
        return -1;
    if (g_strcmp0(turn->agent, lease->agent->name) != 0)
        return error_set(err, "it takes a turn that the recording does not have");
    lease->recorded = turn;
    lease->recorded_calls = MIN((size_t)position->calls, turn->calls.count);
    return 0;
}

static const struct turn_end *failure(struct lease *lease, const char *why)
{
    return lease->mailbox->halted ? NULL : lease_failure(lease, FINISH_ERROR, "", "%s", why);
}

static const struct turn_end *replay_steps(struct lease *lease)
{
    const struct recorded_turn *turn = lease->recorded;
    struct error err;
    struct server_listing listing = {0};
    struct toolbox *toolbox = NULL;
    if ((turn->servers &&
         fetch(lease, turn->servers, server_listing_shape(), &listing, &err) < 0) ||
        !(toolbox = toolbox_open_listed(lease->agent, &listing, &err)))
        return failure(lease, err.text);
    struct kept_toolbox kept = {toolbox};
    const struct turn_end *end = agent_take_turn(lease, NULL, &kept);
    kept_toolbox_clear(&kept);
    /* An interrupt, a budget or a provider's error stopped the recorded turn at this point. */
    bool ran_out = end && end->finish == FINISH_ERROR && lease->recorded_calls == turn->calls.count;
    return ran_out && turn->end && turn->end->finish != FINISH_DONE ? turn->end : end;
}

const struct turn_end *replay_take_turn(struct lease *lease)
{
    struct error err;
    if (load_recorded_turn(lease, &err) < 0)
        return failure(lease, err.text);
    const struct recorded_turn *turn = lease->recorded;
    const struct turn_end *end = turn->end;
    if (lease->agent->model && turn->calls.count)
        end = replay_steps(lease);
    else if (!end)
        end = failure(lease, "the recording ends here");
    if (end) {
        lease->pending_report.changes = turn->changes;
        lease->pending_report.next = turn->next;
    }
    return end;
}
