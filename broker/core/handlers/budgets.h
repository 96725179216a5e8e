/* budgets.h - requests about shared budgets, and about what has been spent. */
#ifndef BROKER_CORE_HANDLERS_BUDGETS_H
#define BROKER_CORE_HANDLERS_BUDGETS_H
#include "broker/core/handlers/handler.h"

handler on_budget_set, on_budget_reset, on_budget_show, on_spend_show;
#endif
