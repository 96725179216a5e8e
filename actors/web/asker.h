/* asker.h - requests to the broker that nothing waits for: each answer goes to a function. */
#ifndef ACTORS_WEB_ASKER_H
#define ACTORS_WEB_ASKER_H
#include "actors/client/client.h"

/* The answer may be a refusal. It is good until the function returns. */
typedef void answer_handler(void *context, const struct msg *answer);

struct asker;

/* Borrows the client. */
struct asker *asker_create(struct client *client);
void asker_destroy(struct asker *asker);

void asker_ask(struct asker *asker, struct msg request, answer_handler *handler, void *context);
/* The requests made for this context are still delivered, but their answers are dropped. */
void asker_forget(struct asker *asker, const void *context);
/* True while so many are unanswered that nothing new should be taken on. */
bool asker_is_full(const struct asker *asker);

/* Hands out the answers that have come. */
void asker_pump(struct asker *asker);
#endif
