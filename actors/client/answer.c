#include "actors/client/answer.h"

#include <string.h>

#include "common/base/text.h"

struct msg answer_message(const struct client *client, const struct approval_row *request,
                          struct msg_answer answer, struct arena *arena)
{
    const char *user =
        arena_adopt(arena, text_from_bytes(g_get_user_name(), strlen(g_get_user_name())));
    answer.request = request->id;
    answer.by = client->uplink->addresses ? NULL : user;
    answer.worker = client->worker ? client->worker->id.text : NULL;
    return (struct msg){.type = MSG_ANSWER, .run = request->run, .answer = answer};
}

int answer_send(struct client *client, const struct approval_row *request, struct msg_answer answer,
                struct msg *reply, struct arena *arena, struct error *err)
{
    return client_ask(client, answer_message(client, request, answer, arena), reply, arena, err);
}
