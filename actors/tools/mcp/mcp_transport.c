#include "actors/tools/mcp/mcp_transport.h"

#include "actors/tools/mcp/elicitation.h"
#include "common/base/clock.h"

void exchange_clear(struct exchange *exchange)
{
    json_decref(exchange->reply);
    *exchange = (struct exchange){0};
}

void exchange_give_up(struct exchange *exchange, enum exchange_end end)
{
    bool is_late = end == EXCHANGE_TIMED_OUT;
    exchange->end = end;
    exchange->cause = is_late ? "did not answer in time" : "was interrupted";
    exchange->remedy = is_late ? "check that it is an MCP server, or raise its timeout_s" : NULL;
}

void exchange_overflow(struct exchange *exchange, struct arena *arena)
{
    exchange->end = EXCHANGE_BROKEN;
    exchange->cause =
        arena_printf(arena, "sent a message of more than %zu MiB", MCP_MESSAGE_BYTES_MAX / MIB);
    exchange->remedy = "check that it is an MCP server";
}

bool transport_may_wait(const struct transport *transport, int64_t deadline_ms, int *wait_ms,
                        struct exchange *exchange)
{
    deadline_ms += transport->asking_ms;
    *wait_ms = clock_until_ms(deadline_ms, *wait_ms);
    if (!wait_hook_poll(transport->tool_context->wait_hook, wait_ms))
        exchange_give_up(exchange, EXCHANGE_ABANDONED);
    else if (clock_monotonic_ms() >= deadline_ms)
        exchange_give_up(exchange, EXCHANGE_TIMED_OUT);
    else
        return true;
    return false;
}

json_t *transport_elicit(struct transport *transport, const json_t *request)
{
    int64_t asked_ms = clock_monotonic_ms();
    json_t *result = elicitation_ask(transport->tool_context, transport->server, request);
    if (transport->tool_context->asker)
        transport->asking_ms += clock_monotonic_ms() - asked_ms;
    return result;
}

json_t *transport_answer(struct transport *transport, const json_t *request)
{
    return rpc_answer(request,
                      is_elicitation(request) ? transport_elicit(transport, request) : NULL);
}
