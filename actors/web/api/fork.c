/* fork.c - running the rest of a run anew. */
#include "actors/web/api/api.h"

#include "actors/web/api/start.h"

struct forking {
    struct start start;
    struct fork fork;
    struct ceilings ceilings;
};

static void submit_fork(struct exchange *exchange, const struct msg *answer)
{
    const struct forking *forking = exchange->state;
    const struct msg_definition *source =
        COPY(exchange->arena, msg_definition, &answer->definition);
    start_submit(exchange, &forking->start,
                 (struct msg_submit){
                     .pipeline = source->pipeline,
                     .workspace = source->workspace,
                     .worker = source->on_fleet ? WORKER_FLEET : NULL,
                     .fork = &forking->fork,
                     .ceilings = forking->ceilings.max_nanousd.known ? &forking->ceilings : NULL},
                 api_on_submitted);
}

void api_fork(struct exchange *exchange)
{
    struct forking *forking = exchange->state = arena_new(exchange->arena, struct forking, 1);
    struct start *start = &forking->start;
    json_t *budget = NULL;
    if (!exchange_unpack(exchange, "{ss s?o s?o s?o !}", "from", &forking->fork.from, "inputs",
                         &start->inputs, "metadata", &start->metadata, "budget_usd", &budget) ||
        !exchange_usd(exchange, "budget_usd", budget, &forking->ceilings.max_nanousd) ||
        !api_read_wait(exchange))
        return;
    forking->fork.run = exchange->operand;
    start->run = start_id_from_header(exchange, exchange->path);
    start->fingerprint = start_fingerprint(exchange);
    exchange_ask(exchange, (struct msg){.type = MSG_RECALL, .run = exchange->operand},
                 MHD_HTTP_NOT_FOUND, submit_fork);
}
