/* answer.h - giving a person's answer to one request. */
#ifndef ACTORS_CLIENT_ANSWER_H
#define ACTORS_CLIENT_ANSWER_H
#include "actors/client/blocking.h"

/* Fails if edited arguments are not right for the request's tool, as far as can be told here. */
int answer_check_arguments(const struct pipeline *pipeline, const struct approval_row *request,
                           const char *arguments, struct error *err);

/* Fills in the request, who answers, and the offer of the client's worker if it has one. */
struct msg answer_message(const struct client *client, const struct approval_row *request,
                          struct msg_answer answer, struct arena *arena);
/* Sends that message, and waits until it is accepted. */
int answer_send(struct client *client, const struct approval_row *request, struct msg_answer answer,
                struct error *err);
#endif
