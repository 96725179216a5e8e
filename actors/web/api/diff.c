/* diff.c - the patch of a run's isolated work. */
#include "actors/web/api/api.h"

#include "actors/client/patch_choice.h"

static void on_result(struct exchange *exchange, const struct msg *answer)
{
    struct error err;
    const struct patch *patch =
        patch_choose(answer->result.result, exchange_parameter(exchange, "name"),
                     &(const char *){NULL}, exchange->arena, &err);
    if (patch)
        api_respond_with_blob(exchange, patch->blob, "text/x-diff");
    else
        exchange_fail(exchange, MHD_HTTP_NOT_FOUND, "%s", err.text);
}

void api_diff(struct exchange *exchange)
{
    exchange_ask(exchange,
                 (struct msg){.type = MSG_SHOW, .run = exchange->operand, .show = {.brief = true}},
                 MHD_HTTP_NOT_FOUND, on_result);
}
