#include "broker/core/scheduler/assignment.h"

#include "broker/core/state/isolation.h"
#include "broker/core/state/replay_state.h"
#include "broker/core/state/scope.h"
#include "broker/core/state/transcript.h"
#include "common/pipeline/builtin_tools.h"

static bool may_take_more_turns(const struct activation *activation)
{
    const struct agent *agent = activation->agent;
    EACH (tool, agent->tools)
        if (tool_has_trait(tool, TOOL_WAKES_AGENT))
            return true;
    return agent->approve || activation_outlives_failure(activation);
}

static const struct private_copy *copy_for(const struct activation *activation, struct arena *arena)
{
    const struct isolation *isolation = isolation_of(activation);
    if (!isolation)
        return NULL;
    struct private_copy copy = {isolation->base, isolation->changes.version,
                                isolation->changes.patch};
    return COPY(arena, private_copy, &copy);
}

static const struct patch *patch_for(const struct activation *activation, struct arena *arena)
{
    const struct isolation *chosen = isolation_applied_by(activation);
    struct patch patch = chosen ? isolation_patch(chosen) : (struct patch){0};
    return chosen ? COPY(arena, patch, &patch) : NULL;
}

struct msg_assign assignment_of(const struct lease *lease, struct arena *arena)
{
    const struct activation *activation = lease->turn->activation;
    const struct run *run = activation->run;
    struct msg_page *page = arena_new(arena, struct msg_page, 1);
    *page = transcript_page(lease->turn, (struct msg_fetch){0}, arena);
    /* The flow asks for an actor only once this is known to succeed. */
    const struct agent *agent = scope_render_agent(activation, arena, &(struct error){0});
    g_assert(agent);
    const struct replay_position *replay =
        run->replay ? replay_state_position(run->replay, lease->turn->id, arena) : NULL;
    return (struct msg_assign){
        .lease_kind = activation->lease_kind,
        .turn = lease->turn->id,
        .agent = agent,
        .workspace = run->submission->workspace,
        .protected = run->pipeline->protected,
        .secret_env = run->pipeline->secret_env,
        .lasting = may_take_more_turns(activation),
        .session_id = activation->session_id,
        .briefing = lease->turn->briefing,
        .earlier_briefing = lease->turn->briefing ? NULL : activation->briefing,
        .events = {&activation->notification.event, activation->notification.event.size > 0},
        .recalled = lease->turn->recalled,
        .follows_cut_reply = transcript_lacks_cut_note(lease->turn),
        .copy = copy_for(activation, arena),
        .patch = patch_for(activation, arena),
        .replay = replay,
        .page = page};
}
