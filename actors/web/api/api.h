/* api.h - one handler for each route. */
#ifndef ACTORS_WEB_API_API_H
#define ACTORS_WEB_API_API_H
#include "actors/web/exchange.h"

exchange_handler api_me, api_status, api_metrics;
exchange_handler api_events;
exchange_handler api_list_runs, api_show_run;
exchange_handler api_submit;
exchange_handler api_interrupt, api_resume, api_cancel;
exchange_handler api_list_approvals, api_show_approval, api_answer;
exchange_handler api_list_budgets, api_set_budget, api_spend;

/* Responds with the run's result, without its outputs, turns and conversation. */
void api_respond_with_run(struct exchange *exchange, const char *run, unsigned status);

/* A request for approval, with its `url`. Caller owns it. */
json_t *api_approval_json(const struct exchange *exchange, const struct approval_row *request);
#endif
