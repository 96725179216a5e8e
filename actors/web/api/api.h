/* api.h - one handler for each route. */
#ifndef ACTORS_WEB_API_API_H
#define ACTORS_WEB_API_API_H
#include "actors/web/exchange.h"

exchange_handler api_me, api_status, api_list_schedules, api_metrics;
exchange_handler api_events, api_story, api_request, api_scores;
exchange_handler api_list_runs, api_show_run, api_diff;
exchange_handler api_submit, api_fork;
exchange_handler api_list_pipelines, api_show_pipeline, api_start_run, api_start_conversation;
exchange_handler api_prompt;
exchange_handler api_interrupt, api_resume, api_cancel, api_clear, api_close;
exchange_handler api_list_approvals, api_show_approval, api_answer;
exchange_handler api_list_budgets, api_set_budget, api_spend;

/* Goes on with the handler, unless the token is a caller's and the run is not that caller's. */
void api_if_own_run(struct exchange *exchange, const char *run, exchange_handler *handler);

/* Holds the exchange if the request has wait=true. False if it has responded. */
bool api_read_wait(struct exchange *exchange);
/* Responds with the run's result, without its conversation. A held exchange first waits until the
 * run has stopped or waits for a person. Any other also leaves out the outputs and the turns. */
void api_respond_with_run(struct exchange *exchange, const char *run, unsigned status);
/* The same with 201, given the answer to a submit. */
exchange_callback api_on_submitted;
/* The same with 202, and with what came of that prompt. It waits only for the prompt's turn. */
void api_respond_with_prompt(struct exchange *exchange, const char *run, int64_t prompt);
/* Fetches a blob of the run that the path names, into the exchange's arena. */
typedef void download_callback(struct exchange *exchange, const struct blob *blob,
                               struct bytes content);
void api_download(struct exchange *exchange, const struct blob *blob, download_callback *callback);
/* Responds with a blob of the run that the path names. NULL stands for an empty one. */
void api_respond_with_blob(struct exchange *exchange, const struct blob *blob, const char *type);

/* A request for approval, with its `url`. Caller owns it. */
json_t *api_approval_json(const struct exchange *exchange, const struct approval_row *request);
#endif
