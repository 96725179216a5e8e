/* metrics.c - the page for Prometheus. */
#include "actors/web/api/api.h"

#include "common/base/each.h"
#include "common/base/limits.h"

/* Room for several thousand budgets. Any beyond it are left off the page. */
#define BUDGET_BYTES_MAX MIB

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
    snapshot->budgets = answer->budgets.budgets;
    respond(exchange);
}

static void on_state(struct exchange *exchange, const struct msg *answer)
{
    struct metrics_snapshot *snapshot = exchange->state;
    snapshot->state = COPY(exchange->arena, msg_state, &answer->state);
    exchange_ask_pages(exchange, (struct msg){.type = MSG_BUDGET_SHOW}, BUDGET_BYTES_MAX,
                       MHD_HTTP_BAD_GATEWAY, on_budgets);
}

void api_metrics(struct exchange *exchange)
{
    exchange->state = arena_new(exchange->arena, struct metrics_snapshot, 1);
    exchange->without_broker = respond;
    exchange_ask(exchange, (struct msg){.type = MSG_STATUS}, MHD_HTTP_BAD_GATEWAY, on_state);
}
