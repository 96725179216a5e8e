#include "actors/worker/actor.h"

#include <stdlib.h>
#include <unistd.h>

#include "actors/isolation/copy.h"
#include "actors/kinds/agent/agent.h"
#include "actors/kinds/apply/apply.h"
#include "actors/kinds/claude_code/claude_code.h"
#include "actors/kinds/command/command.h"
#include "actors/kinds/job/job.h"
#include "actors/kinds/notify/notify.h"
#include "actors/kinds/replay/replay.h"
#include "actors/net/http.h"
#include "actors/worker/spawner_protocol.h"

#define EXIT_TIMEOUT_S 15

/* All that an actor has from one lease to the next. With children, it serves only the participant
 * that they belong to; a warm actor has just its connections, and the MCP servers that allow reuse.
 */
struct actor_state {
    struct http *http;
    struct kept_toolbox tools;
    struct claude *claude;
};

static bool has_children(const struct actor_state *state)
{
    return (state->tools.toolbox && !state->tools.reusable_for) || state->claude;
}

static const struct turn_end *work(struct lease *lease, struct actor_state *state)
{
    /* This comes first, so that nothing below can have an effect. */
    if (lease->assignment->replay)
        return replay_take_turn(lease);
    struct error err;
    if (lease->assignment->copy && copy_enter(lease, &err) < 0)
        return lease->mailbox->halted ? NULL
                                      : lease_failure(lease, FINISH_ERROR, "", "%s", err.text);
    if (lease->assignment->lease_kind == LEASE_JOB)
        return job_run(lease);
    if (lease->assignment->lease_kind == LEASE_NOTIFY)
        return notify_run(lease);
    if (lease->agent->applies_patch)
        return apply_take_turn(lease);
    if (lease->agent->claude_code)
        return claude_take_turn(lease, &state->claude);
    if (lease->agent->command)
        return command_take_turn(lease);
    if (!state->http)
        state->http = http_create();
    return agent_take_turn(lease, state->http, &state->tools);
}

int actor_main(const struct uplink *uplink, const struct host *host, const char *id)
{
    struct error err;
    struct mailbox mailbox = {link_open(uplink, id, false, &err)};
    if (!mailbox.link) {
        log_line("%s", err.text);
        return ACTOR_EXIT_NO_ROOM;
    }
    struct actor_state state = {0};
    for (;;) {
        g_autoptr(Arena) arena = arena_create();
        struct msg msg;
        if (!mailbox_await_assignment(&mailbox, &msg, arena))
            break;
        struct lease lease;
        bool whole = lease_begin(&lease, &mailbox, host, &msg.assign, arena);
        const struct turn_end *end = whole ? work(&lease, &state) : NULL;
        lease_end(&lease, end, has_children(&state));
    }
    /* The broker has a slow exit killed, but one that has restarted may not know this actor. */
    alarm(EXIT_TIMEOUT_S);
    claude_close(state.claude);
    kept_toolbox_clear(&state.tools);
    http_destroy(state.http);
    link_close(mailbox.link);
    return EXIT_SUCCESS;
}
