/* status.c - who is asking, and the broker's workers, actors and schedules. */
#include "actors/web/api/api.h"

void api_me(struct exchange *exchange)
{
    const struct bearer *bearer = &exchange->bearer;
    /* Higher values are less trusted. */
    enum peer_role role = MAX(MAX(bearer->role, exchange->gateway->role), PEER_OPERATOR);
    exchange_json(exchange, MHD_HTTP_OK,
                  json_pack("{ss ss ss}", "name", bearer->name, "role", peer_role_names[role],
                            "version", TROUPE_VERSION));
}

static void on_state(struct exchange *exchange, const struct msg *answer)
{
    exchange_json(exchange, MHD_HTTP_OK, shape_to_json(msg_state_shape(), &answer->state));
}

void api_status(struct exchange *exchange)
{
    exchange_ask(exchange, (struct msg){.type = MSG_STATUS}, MHD_HTTP_BAD_GATEWAY, on_state);
}

static void on_schedules(struct exchange *exchange, const struct msg *answer)
{
    exchange_json(exchange, MHD_HTTP_OK, shape_to_json(msg_schedules_shape(), &answer->schedules));
}

void api_list_schedules(struct exchange *exchange)
{
    exchange_ask(exchange, (struct msg){.type = MSG_SCHEDULE_LIST}, MHD_HTTP_BAD_GATEWAY,
                 on_schedules);
}
