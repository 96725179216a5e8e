/* queries.h - the requests that the journal answers without the core. Answers are in the arena. */
#ifndef BROKER_SERVER_QUERIES_H
#define BROKER_SERVER_QUERIES_H
#include "broker/store/store.h"
#include "common/protocol/message.h"

struct msg query_runs(struct store *store, const struct msg *request, struct arena *arena);
struct msg query_history(struct store *store, const struct msg *request, struct arena *arena);
#endif
