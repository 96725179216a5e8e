/* ownership.c - keeps a caller to the runs that were started with its token's name. */
#include "actors/web/api/api.h"

struct check {
    exchange_handler *handler;
    void *state; /* the handler's */
};

/* Another's run gets the same response as one that does not exist. */
static void fail_as_unknown(struct exchange *exchange)
{
    exchange_fail(exchange, MHD_HTTP_NOT_FOUND, "%s has no run with that id",
                  exchange->bearer.name);
}

static void on_rows(struct exchange *exchange, const struct msg *answer)
{
    const struct check *check = exchange->state;
    const struct run_row_list rows = answer->runs.runs;
    exchange->state = check->state;
    if (rows.count == 1 && g_strcmp0(rows.items->caller, exchange->bearer.name) == 0)
        check->handler(exchange);
    else
        fail_as_unknown(exchange);
}

void api_if_own_run(struct exchange *exchange, const char *run, exchange_handler *handler)
{
    if (exchange->bearer.role != PEER_CALLER) {
        handler(exchange);
    } else if (!id_is_valid(run)) {
        fail_as_unknown(exchange);
    } else {
        struct check check = {handler, exchange->state};
        exchange->state = arena_bytes(exchange->arena, &check, sizeof check);
        exchange_ask(exchange, (struct msg){.type = MSG_LIST, .list = {.prefix = run, .all = true}},
                     MHD_HTTP_BAD_GATEWAY, on_rows);
    }
}
