#include "broker/core/ledger/calls.h"

#include "broker/core/ledger/budgets.h"
#include "broker/core/ledger/ledger_state.h"
#include "broker/core/ledger/rate_limits.h"
#include "common/base/each.h"
#include "common/pipeline/pricing.h"

static void hold(struct core *core, const struct call *call, bool is_new)
{
    budgets_hold(core, call);
    if (call->model)
        rate_limits_open_call(core, call->model->provider, is_new);
}

void calls_open(struct core *core, struct lease *lease, int64_t report,
                const struct reservation *reservation, struct maybe_int worst_nanousd)
{
    if (reservation->step > lease->turn->steps)
        core_emit_on(
            core, lease, report,
            (struct record){.type = RECORD_STEP_STARTED, .step_started = {reservation->step}});
    core_emit_on(core, lease, report,
                 (struct record){.type = RECORD_CALL_RESERVED, .call_reserved = {worst_nanousd}});
    hold(core, lease->turn->open_call, true);
}

struct msg_proceed calls_grant(struct core *core, const struct lease *lease)
{
    const struct call *call = lease->turn->open_call;
    struct msg_proceed grant = {
        .call = call->id, .attempt = lease->turn->retries + 1, .unwatched = !core->watched};
    if (!call->model || budgets_of(core, lease->turn->activation->run).count)
        grant.allowance_nanousd = call->reserved_nanousd;
    return grant;
}

void calls_adopt(struct core *core, const struct run *run)
{
    EACH_VALUE (const struct call, call, run->account.calls)
        if (!call->presumed_seq)
            hold(core, call, false);
}

static void charge(struct core *core, const struct call *open, int64_t report, bool unbilled,
                   struct record_model_call outcome)
{
    const struct call call = *open;
    const struct model *model = call.model;
    bool is_free = call.reserved_nanousd.known && !call.reserved_nanousd.value;
    outcome.call = call.id;
    outcome.provider = model ? model->provider->name : "claude_code";
    outcome.model = model ? model->name : "claude_code";
    if (outcome.usage)
        outcome.cost_nanousd = pricing_cost(model ? model : &(struct model){0}, outcome.usage);
    else if (unbilled || is_free)
        outcome.cost_nanousd = known_int(0);
    if (!outcome.cost_nanousd.known)
        outcome.unconfirmed_nanousd = call.reserved_nanousd.value;
    budgets_roll_periods(core, &call);
    core_emit_on(core, call.lease, report,
                 (struct record){.type = RECORD_MODEL_CALL, .model_call = outcome});
    budgets_charge(core, &call, &outcome);
    if (model && !call.presumed_seq)
        rate_limits_close_call(core, model->provider);
    ledger_reconsider(core);
}

bool calls_settle(struct core *core, struct lease *lease, int64_t report,
                  const struct settlement *settlement, bool keep_reply)
{
    const struct call *call =
        g_hash_table_lookup(lease->turn->activation->run->account.calls, &settlement->call);
    if (!call || call->lease != lease)
        return false;
    if (call->model && settlement->retry_after_ms)
        rate_limits_back_off(core, call->model->provider, settlement->retry_after_ms);
    charge(core, call, report, settlement->unbilled && !settlement->reply,
           (struct record_model_call){.usage = settlement->usage,
                                      .reply = keep_reply ? settlement->reply : NULL,
                                      .error = settlement->error,
                                      .retry_ms = settlement->retry_ms,
                                      .duration_ms = settlement->duration_ms});
    return keep_reply && settlement->reply;
}

void calls_give_up(struct core *core, struct lease *lease, const char *cause)
{
    const struct call *call = lease->turn->open_call;
    if (call && call->lease == lease)
        charge(core, call, 0, false, (struct record_model_call){.lost = true, .error = cause});
}
