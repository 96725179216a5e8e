/* metrics.c - the page for Prometheus. */
#include "actors/web/api/api.h"

#include "common/base/each.h"

#define BUDGETS_MAX 4096

static void respond(struct exchange *exchange)
{
    struct gateway *gateway = exchange->gateway;
    struct metrics_snapshot *snapshot = exchange->state;
    const GPtrArray *rows = rows_all(gateway->rows);
    EACH_IN (const struct row, row, rows)
        snapshot->runs[row->status]++;
    snapshot->traces = traces_count(gateway->traces);
    GString *page = g_string_new(NULL);
    metrics_render(gateway->metrics, snapshot, page);
    exchange_text(exchange, MHD_HTTP_OK, METRICS_CONTENT_TYPE, g_string_free(page, FALSE));
}

static void on_budgets(struct exchange *exchange, const struct msg *answer)
{
    struct metrics_snapshot *snapshot = exchange->state;
    struct budget_row_list earlier = snapshot->budgets;
    struct budget_row *all = arena_new(exchange->arena, struct budget_row,
                                       earlier.count + answer->budgets.budgets.count);
    size_t count = 0;
    EACH (budget, earlier)
        all[count++] = *budget;
    EACH (budget, answer->budgets.budgets)
        all[count++] = *COPY(exchange->arena, budget_row, budget);
    snapshot->budgets = (struct budget_row_list){all, count};
    if (answer->budgets.more && count && count < BUDGETS_MAX)
        exchange_ask(
            exchange,
            (struct msg){.type = MSG_BUDGET_SHOW, .budget_show.after = all[count - 1].name},
            MHD_HTTP_BAD_GATEWAY, on_budgets);
    else
        respond(exchange);
}

static void on_state(struct exchange *exchange, const struct msg *answer)
{
    struct metrics_snapshot *snapshot = exchange->state;
    snapshot->state = COPY(exchange->arena, msg_state, &answer->state);
    exchange_ask(exchange, (struct msg){.type = MSG_BUDGET_SHOW}, MHD_HTTP_BAD_GATEWAY, on_budgets);
}

void api_metrics(struct exchange *exchange)
{
    exchange->state = arena_new(exchange->arena, struct metrics_snapshot, 1);
    exchange->without_broker = respond;
    exchange_ask(exchange, (struct msg){.type = MSG_STATUS}, MHD_HTTP_BAD_GATEWAY, on_state);
}
