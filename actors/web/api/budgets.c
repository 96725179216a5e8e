/* budgets.c - shared budgets, and what runs have cost over time. */
#include "actors/web/api/api.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/each.h"
#include "common/base/money.h"

#define HOUR_MS ((int64_t)3600 * 1000)
#define PERIODS_USUAL 24
#define PERIODS_MAX 366

static void on_page(struct exchange *exchange, const struct msg *answer)
{
    json_t *page = json_array();
    const char *next = NULL;
    EACH (budget, answer->budgets.budgets) {
        json_array_append_new(page, shape_to_json(budget_row_shape(), budget));
        next = answer->budgets.more ? budget->name : NULL;
    }
    exchange_json(exchange, MHD_HTTP_OK, json_pack("{so ss?}", "budgets", page, "next", next));
}

void api_list_budgets(struct exchange *exchange)
{
    exchange_ask(exchange,
                 (struct msg){.type = MSG_BUDGET_SHOW,
                              .budget_show.after = exchange_parameter(exchange, "after")},
                 MHD_HTTP_BAD_GATEWAY, on_page);
}

static void on_budget(struct exchange *exchange, const struct msg *answer)
{
    exchange_json(exchange, MHD_HTTP_OK,
                  shape_to_json(budget_row_shape(), answer->budgets.budgets.items));
}

static void on_set(struct exchange *exchange, UNUSED const struct msg *answer)
{
    exchange_ask(exchange,
                 (struct msg){.type = MSG_BUDGET_SHOW, .budget_show = {exchange->operand}},
                 MHD_HTTP_BAD_GATEWAY, on_budget);
}

void api_set_budget(struct exchange *exchange)
{
    struct budget_terms terms = {exchange->operand};
    struct maybe_int max_nanousd = {0};
    json_t *max = NULL;
    json_t *warn = NULL;
    const char *per = NULL;
    unsigned index = 0;
    if (!exchange_unpack(exchange, "{so s?o s?s !}", "max_usd", &max, "warn_usd", &warn, "per",
                         &per) ||
        !exchange_usd(exchange, "max_usd", max, &max_nanousd) ||
        !exchange_usd(exchange, "warn_usd", warn, &terms.warn_nanousd) ||
        !exchange_choice(exchange, "per", per, period_names + 1, &index))
        return;
    terms.max_nanousd = max_nanousd.value;
    terms.per = per ? index + 1 : PERIOD_NONE;
    exchange_ask(exchange, (struct msg){.type = MSG_BUDGET_SET, .budget_set = {&terms}},
                 MHD_HTTP_UNPROCESSABLE_CONTENT, on_set);
}

struct sum {
    const char *name;
    int64_t runs, unpriced, cost_nanousd, unconfirmed_nanousd;
};

static void add(struct sum *sum, const struct row *row)
{
    sum->runs++;
    sum->unpriced += !row->is_priced;
    sum->cost_nanousd = money_add(sum->cost_nanousd, row->cost_nanousd);
    sum->unconfirmed_nanousd = money_add(sum->unconfirmed_nanousd, row->unconfirmed_nanousd);
}

/* Takes the label. */
static json_t *sum_json(const struct sum *sum, const char *key, json_t *label)
{
    return json_pack("{so sI sI sf sf}", key, label, "runs", (json_int_t)sum->runs, "unpriced_runs",
                     (json_int_t)sum->unpriced, "cost_usd", money_to_usd(sum->cost_nanousd),
                     "unconfirmed_usd", money_to_usd(sum->unconfirmed_nanousd));
}

static int dearest_first(const void *a, const void *b)
{
    const struct sum *first = a;
    const struct sum *second = b;
    if (first->cost_nanousd == second->cost_nanousd)
        return strcmp(first->name, second->name);
    return first->cost_nanousd < second->cost_nanousd ? 1 : -1;
}

static json_t *dearest_pipelines(GHashTable *by_name)
{
    g_autoptr(GList) sums = g_list_sort(g_hash_table_get_values(by_name), dearest_first);
    json_t *list = json_array();
    for (const GList *at = sums; at; at = at->next) {
        const struct sum *sum = at->data;
        json_array_append_new(list, sum_json(sum, "name", json_string(sum->name)));
    }
    return list;
}

void api_spend(struct exchange *exchange)
{
    unsigned by_day = false;
    int64_t count = PERIODS_USUAL;
    if (!exchange_choice(exchange, "per", exchange_parameter(exchange, "per"),
                         (const char *[]){"hour", "day", NULL}, &by_day) ||
        !exchange_number(exchange, "count", exchange_parameter(exchange, "count"), 1, PERIODS_MAX,
                         &count))
        return;
    int64_t period_ms = by_day ? 24 * HOUR_MS : HOUR_MS;
    int64_t first_ms = (clock_wall_ms() / period_ms - count + 1) * period_ms;
    struct sum *sums = arena_new(exchange->arena, struct sum, (size_t)count);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    const GPtrArray *rows = rows_all(exchange->gateway->rows);
    EACH_IN (const struct row, row, rows) {
        if (row->started < first_ms)
            continue;
        struct sum *of_name = g_hash_table_lookup(by_name, row->name);
        if (!of_name) {
            of_name = arena_new(exchange->arena, struct sum, 1);
            of_name->name = row->name;
            g_hash_table_insert(by_name, (char *)row->name, of_name);
        }
        add(of_name, row);
        /* The broker's clock may be ahead of this one. */
        add(&sums[MIN((row->started - first_ms) / period_ms, count - 1)], row);
    }
    json_t *periods = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(periods,
                              sum_json(&sums[i], "start", json_integer(first_ms + i * period_ms)));
    exchange_json(exchange, MHD_HTTP_OK,
                  json_pack("{so so sb}", "periods", periods, "pipelines",
                            dearest_pipelines(by_name), "complete",
                            rows_are_complete(exchange->gateway->rows)));
}
