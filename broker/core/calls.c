#include "broker/core/calls.h"

#include "common/money.h"

int64_t calls_reserve(struct core *core, struct lease *lease, int64_t report,
                      const struct reservation *reservation)
{
    if (lease->turn->open_call)
        return lease->turn->open_call->id;
    if (reservation->step > lease->turn->steps)
        core_emit_on(
            core, lease, report,
            (struct record){.type = RECORD_STEP_STARTED, .step_started = {reservation->step}});
    const struct model *model = lease->turn->activation->agent->model;
    struct maybe_int worst = money_worst_case(model, reservation->input_tokens, model->max_tokens);
    return core_emit_on(core, lease, report,
                        (struct record){.type = RECORD_CALL_RESERVED, .call_reserved = {worst}});
}

static void charge(struct core *core, const struct call *call, int64_t report, bool unbilled,
                   struct record_model_call outcome)
{
    const struct model *model = call->model;
    bool is_free = call->reserved_nanousd.known && !call->reserved_nanousd.value;
    outcome.call = call->id;
    outcome.provider = model->provider->name;
    outcome.model = model->name;
    if (outcome.usage)
        outcome.cost_nanousd = money_cost(model, outcome.usage);
    else if (unbilled || is_free)
        outcome.cost_nanousd = known_int(0);
    else
        outcome.unconfirmed_nanousd = call->reserved_nanousd.value;
    core_emit_on(core, call->lease, report,
                 (struct record){.type = RECORD_MODEL_CALL, .model_call = outcome});
}

bool calls_settle(struct core *core, struct lease *lease, int64_t report,
                  const struct settlement *settlement, bool keep_reply)
{
    const struct call *call =
        g_hash_table_lookup(lease->turn->activation->run->calls, &settlement->call);
    if (!call || call->lease != lease)
        return false;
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
