#include "broker/core/flow/approval_requests.h"

#include "broker/core/state/result.h"

void approvals_request(struct core *core, const struct lease *lease, int64_t report,
                       struct record_approval_requested request)
{
    const struct run *run = lease->turn->activation->run;
    struct id id = core_new_id(core);
    request.id = id.text;
    core_emit_on(core, lease, report,
                 (struct record){.type = RECORD_APPROVAL_REQUESTED, .approval_requested = request});
    struct approval_row row = result_approval(g_hash_table_lookup(run->approvals.by_id, id.text));
    core_put_fact(core, FACT_PENDING, id.text, run, approval_row_shape(), &row);
    /* Only the head outlasts the answer, so that an id can still be traced to its run. */
    row.arguments = row.text = NULL;
    row.calls.count = row.choices.count = 0;
    row.elicitation = NULL;
    core_put_fact(core, FACT_REQUEST, id.text, run, approval_row_shape(), &row);
}

void approvals_close(struct core *core, const struct approval *approval, struct record record)
{
    const struct activation *activation = approval->activation;
    core_emit_for(core, activation, record);
    core_put_fact(core, FACT_PENDING, approval->request->id, NULL, NULL, NULL);
    if (activation_held_lease(activation))
        core_send(core, activation->turn->lease->actor, (struct msg){.type = MSG_NUDGE});
}

static void void_request(struct core *core, const struct approval *approval)
{
    approvals_close(core, approval,
                    (struct record){.type = RECORD_APPROVAL_VOIDED,
                                    .approval_voided = {approval->request->id}});
}

void approvals_void(struct core *core, struct run *run, const struct activation *activation)
{
    for (guint i = run->approvals.pending->len; i-- > 0;) {
        const struct approval *approval = run->approvals.pending->pdata[i];
        if (!activation || approval->activation == activation)
            void_request(core, approval);
    }
}

void approvals_void_server_question(struct core *core, const struct turn *turn)
{
    const struct approval *question = turn ? turn->server_question : NULL;
    if (question && approval_is_pending(question))
        void_request(core, question);
}
