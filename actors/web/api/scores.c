/* scores.c - the scores of an eval, as `troupe eval` last stored them. */
#include "actors/web/api/api.h"

static void on_scored(struct exchange *exchange, const struct msg *answer)
{
    const struct scores *scores = answer->scored.scores;
    exchange_json(
        exchange, MHD_HTTP_OK,
        json_pack("{so?}", "scores", scores ? shape_to_json(scores_shape(), scores) : NULL));
}

void api_scores(struct exchange *exchange)
{
    const char *batch = exchange_parameter(exchange, "batch");
    if (batch)
        exchange_ask(exchange, (struct msg){.type = MSG_SCORES_SHOW, .scores_show = {batch}},
                     MHD_HTTP_BAD_GATEWAY, on_scored);
    else
        exchange_fail(exchange, MHD_HTTP_BAD_REQUEST, "give the eval's name as `batch`");
}
