#include "broker/core/ledger/ledger.h"

#include "broker/core/ledger/admission.h"
#include "broker/core/ledger/budgets.h"
#include "broker/core/ledger/ledger_state.h"
#include "broker/core/ledger/provider_health.h"
#include "broker/core/ledger/rate_limits.h"
#include "broker/core/ledger/spend.h"

struct ledger *ledger_create(void)
{
    struct ledger *ledger = g_new(struct ledger, 1);
    *ledger =
        (struct ledger){.budgets = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
                        .rate_limits = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
                        .health = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
                                                        (GDestroyNotify)health_destroy),
                        .claimed = g_hash_table_new(NULL, NULL),
                        .spend = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                        .due_ms = INT64_MAX};
    return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
    for (GList *link; (link = g_queue_pop_head_link(&ledger->requests));)
        call_request_destroy(link->data);
    g_hash_table_unref(ledger->budgets);
    g_hash_table_unref(ledger->rate_limits);
    g_hash_table_unref(ledger->health);
    g_hash_table_unref(ledger->claimed);
    g_hash_table_unref(ledger->spend);
    g_free(ledger);
}

void ledger_tick(struct core *core)
{
    spend_forget_unused(core);
    /* Waiting requests point into these tables. */
    if (core->ledger->requests.length)
        return;
    budgets_forget_unused(core);
    rate_limits_forget_unused(core);
    health_forget_unused(core);
}
