/* queries.h - the requests that the journal answers without the core, once that has flushed. */
#ifndef BROKER_SERVER_QUERIES_H
#define BROKER_SERVER_QUERIES_H
#include "broker/store/store.h"
#include "common/protocol/message.h"

/* The answer is in the arena. */
typedef struct msg query(struct store *store, const struct msg *request, struct arena *arena);

/* NULL if that type is not a query. */
query *query_for(enum msg_type type);
#endif
