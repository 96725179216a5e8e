#include "broker/core/ledger/calls.h"

#include "broker/core/ledger/budgets.h"
#include "broker/core/ledger/ledger_state.h"
#include "broker/core/ledger/rate_limits.h"
#include "broker/core/ledger/retries.h"
#include "broker/core/ledger/spend.h"
#include "broker/core/state/call_grant.h"
#include "common/base/each.h"
#include "common/pipeline/pricing.h"

static void hold(struct core *core, const struct call *call, bool is_new)
{
    budgets_hold(core, call);
    if (!call->model)
        return;
    rate_limits_open_call(core, call->model->provider, is_new);
    health_open_call(core, health_find(core, call->model), call);
}

/* A replay asks for the recorded call's, so that its request can be the same. */
static struct request_terms terms_of(struct core *core, const struct activation *activation,
                                     const struct reservation *reservation,
                                     const struct call_choice *choice)
{
    if (activation->run->replay && reservation->terms &&
        (size_t)reservation->terms->fallback <= activation->agent->fallbacks.count)
        return *reservation->terms;
    struct request_terms terms = {(int64_t)choice->fallback};
    if (choice->model && choice->max_tokens != choice->model->max_tokens)
        terms.max_tokens = choice->max_tokens;
    if (choice->hold_nanousd.known && budgets_of(core, activation->run).count)
        terms.held_tokens = choice->fallback
                                ? reservation->fallbacks.items[choice->fallback - 1].input_tokens
                                : reservation->input_tokens;
    return terms;
}

void calls_open(struct core *core, struct lease *lease, int64_t report,
                const struct reservation *reservation, const struct call_choice *choice)
{
    if (reservation->step > lease->turn->steps)
        core_emit_on(
            core, lease, report,
            (struct record){.type = RECORD_STEP_STARTED, .step_started = {reservation->step}});
    struct request_terms terms = terms_of(core, lease->turn->activation, reservation, choice);
    core_emit_on(
        core, lease, report,
        (struct record){
            .type = RECORD_CALL_RESERVED,
            .call_reserved = {choice->hold_nanousd, terms.fallback, terms.max_tokens,
                              .held_tokens = terms.held_tokens, .sources = reservation->sources,
                              .purpose = reservation->purpose, .entries = reservation->entries}});
    hold(core, lease->turn->open_call, true);
}

struct msg_proceed calls_grant(struct core *core, const struct lease *lease)
{
    const struct call *call = lease->turn->open_call;
    struct msg_proceed grant = lease_call_grant(core, lease);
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

/* `settlement` is NULL for a call that was lost. */
static void charge(struct core *core, const struct call *open, int64_t report,
                   const struct settlement *settlement, struct record_model_call outcome)
{
    bool unbilled = settlement && settlement->unbilled && !settlement->reply;
    const struct call call = *open;
    const struct model *model = call.model;
    bool is_free = call.reserved_nanousd.known && !call.reserved_nanousd.value;
    outcome.call = call.id;
    outcome.purpose = call.purpose;
    outcome.provider = model ? model->provider->name : "claude_code";
    outcome.model = model ? model->name : "claude_code";
    if (outcome.usage)
        outcome.cost_nanousd = pricing_cost(model ? model : &(struct model){0}, outcome.usage);
    else if (unbilled || is_free)
        outcome.cost_nanousd = known_int(0);
    if (!outcome.cost_nanousd.known)
        outcome.unconfirmed_nanousd = call.reserved_nanousd.value;
    const struct tally before = call.lease->turn->activation->run->account.tally;
    budgets_roll_periods(core, &call);
    core_emit_on(core, call.lease, report,
                 (struct record){.type = RECORD_MODEL_CALL, .model_call = outcome});
    budgets_charge(core, &call, &outcome);
    spend_charge(core, &call, &before);
    if (model && !call.presumed_seq) {
        rate_limits_close_call(core, model->provider);
        health_close_call(core, health_find(core, model), open, settlement);
    }
    ledger_reconsider(core);
}

static bool has_another_model(const struct call *call)
{
    const struct turn *turn = call->lease->turn;
    for (size_t i = 0; i <= turn->activation->agent->fallbacks.count; i++)
        if (i != call->fallback && !attempts_gave_up_on(&turn->attempts, i))
            return true;
    return false;
}

/* Decides what follows the attempt, and puts that in its record. */
static void plan_next_attempt(struct core *core, const struct call *call,
                              const struct settlement *settlement,
                              struct record_model_call *outcome)
{
    const struct provider *provider = call->model->provider;
    struct turn *turn = call->lease->turn;
    enum provider_fault fault = settlement->reply ? PROVIDER_FAULT_NONE : settlement->fault;
    bool was_ever_reached = rate_limits_note_answer(
        core, provider, settlement->reply || (fault && fault != PROVIDER_FAULT_UNREACHABLE));
    if (!fault) {
        turn->activation->live.troubled_ms = 0;
        return;
    }
    struct attempts earlier = {0};
    if (turn->attempts.fallback == call->fallback)
        earlier = turn->attempts;
    struct retry_plan plan = retries_plan(&(struct failed_attempt){
        .provider = provider,
        .fault = fault,
        .may_be_billed = !settlement->unbilled,
        .retry_after_ms = settlement->retry_after_ms,
        .failures = earlier.failures,
        .retries_used = earlier.retries_used,
        .was_ever_reached = was_ever_reached,
        .others_succeed =
            health_has_recovered_since(health_find(core, call->model), earlier.failed_seq),
        .random = g_rand_double(core->random)});
    outcome->fault = fault;
    outcome->retry_ms = plan.wait_ms;
    outcome->waits_out = plan.waits_out;
    outcome->falls_back = !plan.wait_ms && has_another_model(call);
    if (plan.waits_out && !turn->activation->live.troubled_ms)
        turn->activation->live.troubled_ms = MAX(core->now.monotonic_ms, 1);
}

bool calls_settle(struct core *core, struct lease *lease, int64_t report,
                  const struct settlement *settlement, bool keep_reply)
{
    const struct call *call =
        g_hash_table_lookup(lease->turn->activation->run->account.calls, &settlement->call);
    if (!call || call->lease != lease)
        return false;
    keep_reply &= settlement->purpose == call->purpose;
    struct record_model_call outcome = {.usage = settlement->usage,
                                        .reply = keep_reply ? settlement->reply : NULL,
                                        .error = settlement->error,
                                        .request_sha256 = settlement->request_sha256,
                                        .too_long = settlement->too_long,
                                        .retry_ms = settlement->retry_ms,
                                        .duration_ms = settlement->duration_ms};
    if (call->model)
        plan_next_attempt(core, call, settlement, &outcome);
    charge(core, call, report, settlement, outcome);
    return keep_reply && settlement->reply;
}

void calls_give_up(struct core *core, struct lease *lease, const char *cause)
{
    const struct call *call = lease->turn->open_call;
    if (call && call->lease == lease)
        charge(core, call, 0, NULL, (struct record_model_call){.lost = true, .error = cause});
}

void calls_give_back_first(struct core *core, struct lease *lease, int64_t report)
{
    charge(core, lease->turn->open_call, report, &(struct settlement){.unbilled = true},
           (struct record_model_call){.error = "it was reserved, but not made"});
}
