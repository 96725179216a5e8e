/* spend.c - what runs have cost over time, from the broker's sums for each hour. */
#include "actors/web/api/api.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/each.h"
#include "common/base/money.h"

#define HOUR_MS ((int64_t)3600 * 1000)
#define PERIODS_USUAL 24

struct range {
    int64_t first_ms, period_ms, count;
};

static void add(struct spend_row *sum, const struct spend_row *row)
{
    sum->runs += row->runs;
    sum->unpriced_runs += row->unpriced_runs;
    sum->cost_nanousd = money_add(sum->cost_nanousd, row->cost_nanousd);
    sum->unconfirmed_nanousd = money_add(sum->unconfirmed_nanousd, row->unconfirmed_nanousd);
}

/* Takes the label. */
static json_t *sum_json(const struct spend_row *sum, const char *key, json_t *label)
{
    return json_pack("{so sI sI sf sf}", key, label, "runs", (json_int_t)sum->runs, "unpriced_runs",
                     (json_int_t)sum->unpriced_runs, "cost_usd", money_to_usd(sum->cost_nanousd),
                     "unconfirmed_usd", money_to_usd(sum->unconfirmed_nanousd));
}

static int dearest_first(const void *a, const void *b)
{
    const struct spend_row *first = a;
    const struct spend_row *second = b;
    if (first->cost_nanousd == second->cost_nanousd)
        return strcmp(first->name, second->name);
    return first->cost_nanousd < second->cost_nanousd ? 1 : -1;
}

static json_t *by_pipeline(struct spend_row_list rows, struct arena *arena)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (row, rows) {
        struct spend_row *sum = g_hash_table_lookup(by_name, row->name);
        if (sum)
            add(sum, row);
        else
            g_hash_table_insert(by_name, (char *)row->name, arena_bytes(arena, row, sizeof *row));
    }
    g_autoptr(GList) sums = g_list_sort(g_hash_table_get_values(by_name), dearest_first);
    json_t *list = json_array();
    for (const GList *at = sums; at; at = at->next) {
        const struct spend_row *sum = at->data;
        json_array_append_new(list, sum_json(sum, "name", json_string(sum->name)));
    }
    return list;
}

static json_t *by_period(struct spend_row_list rows, const struct range *range, struct arena *arena)
{
    struct spend_row *sums = arena_new(arena, struct spend_row, (size_t)range->count);
    /* The broker's clock may be ahead of this one. */
    EACH (row, rows)
        add(&sums[CLAMP((row->start - range->first_ms) / range->period_ms, 0, range->count - 1)],
            row);
    json_t *list = json_array();
    for (int64_t i = 0; i < range->count; i++)
        json_array_append_new(list, sum_json(&sums[i], "start",
                                             json_integer(range->first_ms + i * range->period_ms)));
    return list;
}

static void on_spend(struct exchange *exchange, const struct msg *answer)
{
    struct spend_row_list rows = answer->spend.rows;
    exchange_json(exchange, MHD_HTTP_OK,
                  json_pack("{so so sb}", "periods",
                            by_period(rows, exchange->state, exchange->arena), "pipelines",
                            by_pipeline(rows, exchange->arena), "complete", !answer->spend.more));
}

void api_spend(struct exchange *exchange)
{
    unsigned by_day = false;
    struct range *range = exchange->state = arena_new(exchange->arena, struct range, 1);
    range->count = PERIODS_USUAL;
    if (!exchange_choice(exchange, "per", exchange_parameter(exchange, "per"),
                         (const char *[]){"hour", "day", NULL}, &by_day) ||
        !exchange_number(exchange, "count", exchange_parameter(exchange, "count"), 1,
                         SPEND_DAYS_MAX, &range->count))
        return;
    range->period_ms = by_day ? 24 * HOUR_MS : HOUR_MS;
    range->first_ms = (clock_wall_ms() / range->period_ms - range->count + 1) * range->period_ms;
    exchange_ask_pages(exchange,
                       (struct msg){.type = MSG_SPEND_SHOW, .spend_show = {range->first_ms}},
                       RESULT_BYTES_MAX, MHD_HTTP_BAD_GATEWAY, on_spend);
}
