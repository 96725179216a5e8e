#include "broker/core/scheduler/assignment.h"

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

void assignment_send(struct core *core, const struct lease *lease)
{
    const struct activation *activation = lease->turn->activation;
    const struct run *run = activation->run;
    g_autoptr(Arena) arena = arena_create();
    struct msg_page page = transcript_page(lease->turn, (struct msg_fetch){0}, arena);
    /* The flow asks for an actor only once this is known to succeed. */
    const struct agent *agent = scope_render_agent(activation, arena, &(struct error){0});
    g_assert(agent);
    core_send(core, lease->actor,
              (struct msg){.type = MSG_ASSIGN,
                           .run = run->id,
                           .lease = lease->epoch,
                           .assign = {.lease_kind = activation->lease_kind,
                                      .turn = lease->turn->id,
                                      .agent = agent,
                                      .workspace = run->submission->workspace,
                                      .protected = run->pipeline->protected,
                                      .secret_env = run->pipeline->secret_env,
                                      .lasting = may_take_more_turns(activation),
                                      .session_id = activation->session_id,
                                      .briefing = lease->turn->briefing,
                                      .earlier_briefing =
                                          lease->turn->briefing ? NULL : activation->briefing,
                                      .events = {&activation->notification.event,
                                                 activation->notification.event.size > 0},
                                      .recalled = lease->turn->recalled,
                                      .follows_cut_reply = transcript_lacks_cut_note(lease->turn),
                                      .page = &page}});
}
