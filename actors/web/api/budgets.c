/* budgets.c - shared budgets. */
#include "actors/web/api/api.h"

#include "common/base/each.h"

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
    json_t *period = NULL;
    unsigned index = 0;
    if (!exchange_unpack(exchange, "{so s?o s?o !}", "max_usd", &max, "warn_usd", &warn, "per",
                         &period))
        return;
    terms.remove_warning = json_is_null(warn);
    terms.remove_period = json_is_null(period);
    /* A period that is not a string is refused as an unknown one is. */
    const char *per = json_is_string(period) ? json_string_value(period) : "";
    per = period && !terms.remove_period ? per : NULL;
    if (!exchange_usd(exchange, "max_usd", max, &max_nanousd) ||
        !exchange_usd(exchange, "warn_usd", terms.remove_warning ? NULL : warn,
                      &terms.warn_nanousd) ||
        !exchange_choice(exchange, "per", per, period_names + 1, &index))
        return;
    terms.max_nanousd = max_nanousd.value;
    terms.per = per ? index + 1 : PERIOD_NONE;
    exchange_ask(exchange, (struct msg){.type = MSG_BUDGET_SET, .budget_set = {&terms}},
                 MHD_HTTP_UNPROCESSABLE_CONTENT, on_set);
}
