/* control.c - interrupting, resuming and cancelling a run, and clearing or closing a conversation.
 */
#include "actors/web/api/api.h"

#include "actors/client/submission.h"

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
    if ((order->resume.worker = exchange_worker(exchange, definition->on_fleet)))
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

struct reloading {
    struct msg order; /* first, since resume() takes the state for an order */
    bool is_conversation;
};

static void reload(struct exchange *exchange, const struct msg *answer)
{
    struct reloading *reloading = exchange->state;
    const struct pipeline *old = answer->definition.pipeline;
    struct submission_options options = {
        .file = arena_text(exchange->arena, old->file),
        .purpose = (reloading->is_conversation ? FOR_CONVERSATION : FOR_PIPELINE) |
                   (answer->definition.on_fleet ? FOR_FLEET : 0),
        .agent = old->flow->agent,
        .rerun = reloading->order.resume.rerun};
    struct error err;
    if (!old->file)
        exchange_fail(exchange, MHD_HTTP_CONFLICT, "this run did not come from a file");
    else if (!g_file_test(old->file, G_FILE_TEST_IS_REGULAR))
        exchange_fail(exchange, MHD_HTTP_CONFLICT, "%s is not a file where the gateway runs",
                      old->file);
    else if (!(reloading->order.resume.pipeline =
                   submission_load_pipeline(&options, exchange->arena, &err)))
        exchange_fail(exchange, MHD_HTTP_UNPROCESSABLE_CONTENT, "%s", err.text);
    else
        resume(exchange, answer);
}

static void recall_for_reload(struct exchange *exchange, const struct msg *answer)
{
    ((struct reloading *)exchange->state)->is_conversation = answer->result.is_conversation;
    exchange_ask(exchange, (struct msg){.type = MSG_RECALL, .run = exchange->operand},
                 MHD_HTTP_NOT_FOUND, reload);
}

void api_resume(struct exchange *exchange)
{
    int rerun = 0;
    int reloads = 0;
    json_t *budget = NULL;
    struct msg order = {.type = MSG_RESUME, .run = exchange->operand};
    if (!exchange_unpack(exchange, "{s?b s?b s?o !}", "rerun", &rerun, "reload", &reloads,
                         "budget_usd", &budget) ||
        !exchange_usd(exchange, "budget_usd", budget, &order.resume.max_nanousd))
        return;
    order.resume.rerun = rerun;
    if (!reloads) {
        give_order(exchange, order);
        return;
    }
    exchange->state =
        arena_bytes(exchange->arena, &(struct reloading){order}, sizeof(struct reloading));
    exchange_ask(exchange, (struct msg){.type = MSG_SHOW, .run = order.run, .show.bare = true},
                 MHD_HTTP_NOT_FOUND, recall_for_reload);
}
