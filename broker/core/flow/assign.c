#include "broker/core/flow/assign.h"

#include "broker/core/ledger/admission.h"
#include "broker/core/scheduler/assignment.h"
#include "broker/core/scheduler/leases.h"
#include "common/pipeline/kinds.h"
#include "common/pipeline/prompt_size.h"

/* True if the turn will begin with a model call whose prompt is all in the assignment. Only an
 * actor knows the text of tools, presets and schema reasoning. */
static bool holds_whole_prompt(const struct lease *lease, const struct msg_assign *assignment)
{
    const struct agent *agent = assignment->agent;
    const struct msg_page *page = assignment->page;
    return lease->epoch == lease->turn->id && agent->model && !kind_of(agent)->is_self_hosted &&
           !agent->tools.count && !agent->preset && agent->reasoning != REASONING_SCHEMA &&
           !assignment->replay && !assignment->copy && !assignment->follows_cut_reply &&
           !page->more && !page->newly_compacted;
}

static void reserve_first_call(struct core *core, struct lease *lease,
                               const struct msg_assign *assignment)
{
    const struct agent *agent = assignment->agent;
    if (!holds_whole_prompt(lease, assignment))
        return;
    struct prompt_size size =
        prompt_size_of(prompt_preamble_bytes(agent->instructions, agent->output_schema, 0),
                       assignment->page->entries, 0);
    int64_t tokens = size.counted_tokens + size.bytes;
    int64_t limit = prompt_limit_tokens(agent, agent->model);
    if (size.attachments || (limit && tokens > limit))
        return;
    admission_grant_if_free(core, lease,
                            &(struct reservation){.step = 1,
                                                  .input_tokens = tokens,
                                                  .sources = &(struct request_sources){0}});
}

void flow_assign_turns(struct core *core)
{
    leases_flush(core);
    for (struct actor *actor; (actor = leases_next_new(core));) {
        g_autoptr(Arena) arena = arena_create();
        struct lease *lease = activation_held_lease(actor->activation);
        if (!lease)
            continue;
        struct msg_assign assignment = assignment_of(lease, arena);
        reserve_first_call(core, lease, &assignment);
        actor_send_assignment(core, actor, assignment);
    }
}
