/* control.c - interrupting, resuming and cancelling a run, and clearing or closing a conversation.
 */
#include "actors/web/api/api.h"

static void on_done(struct exchange *exchange, UNUSED const struct msg *answer)
{
    api_respond_with_run(exchange, exchange->operand, MHD_HTTP_ACCEPTED);
}

/* A run with no worker is lent one, so that it can notify of this. */
static void stop(struct exchange *exchange, const struct msg *answer)
{
    const struct msg_definition *definition = &answer->definition;
    struct msg *order = exchange->state;
    struct error unused;
    /* Interrupt, cancel and close have just this field. */
    if (definition->pipeline->notify && order->type != MSG_CLEAR)
        order->cancel.worker = gateway_worker(exchange->gateway, definition->on_fleet, &unused);
    exchange_ask(exchange, *order, MHD_HTTP_CONFLICT, on_done);
}

static void resume(struct exchange *exchange, const struct msg *answer)
{
    const struct msg_definition *definition = &answer->definition;
    struct msg *order = exchange->state;
    struct error err;
    if (!(order->resume.worker = gateway_worker(exchange->gateway, definition->on_fleet, &err)))
        exchange_fail(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", err.text);
    else
        exchange_ask(exchange, *order, MHD_HTTP_CONFLICT, on_done);
}

static void give_order(struct exchange *exchange, struct msg order)
{
    order.run = exchange->operand;
    exchange->state = arena_bytes(exchange->arena, &order, sizeof order);
    exchange_ask(exchange, (struct msg){.type = MSG_RECALL, .run = order.run}, MHD_HTTP_NOT_FOUND,
                 order.type == MSG_RESUME ? resume : stop);
}

void api_interrupt(struct exchange *exchange)
{
    give_order(exchange, (struct msg){.type = MSG_INTERRUPT});
}

void api_cancel(struct exchange *exchange)
{
    give_order(exchange, (struct msg){.type = MSG_CANCEL});
}

void api_clear(struct exchange *exchange)
{
    give_order(exchange, (struct msg){.type = MSG_CLEAR});
}

void api_close(struct exchange *exchange)
{
    give_order(exchange, (struct msg){.type = MSG_CLOSE});
}

void api_resume(struct exchange *exchange)
{
    int rerun = 0;
    json_t *budget = NULL;
    struct maybe_int max_nanousd = {0};
    if (exchange_unpack(exchange, "{s?b s?o !}", "rerun", &rerun, "budget_usd", &budget) &&
        exchange_usd(exchange, "budget_usd", budget, &max_nanousd))
        give_order(exchange, (struct msg){.type = MSG_RESUME,
                                          .resume = {.rerun = rerun, .max_nanousd = max_nanousd}});
}
