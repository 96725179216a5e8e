/* answer.h - giving a person's answer to one request. */
#ifndef ACTORS_CLIENT_ANSWER_H
#define ACTORS_CLIENT_ANSWER_H
#include "actors/client/blocking.h"

/* Fills in the request, who answers, and the offer of the client's worker if it has one. */
struct msg answer_message(const struct client *client, const struct approval_row *request,
                          struct msg_answer answer, struct arena *arena);
/* Sends that message, and waits for the reply, which is put in the arena. */
int answer_send(struct client *client, const struct approval_row *request, struct msg_answer answer,
                struct msg *reply, struct arena *arena, struct error *err);
#endif
