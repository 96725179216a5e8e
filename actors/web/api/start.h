/* start.h - starting a run of a published pipeline. Every way in goes through here. */
#ifndef ACTORS_WEB_API_START_H
#define ACTORS_WEB_API_START_H
#include "actors/client/attach.h"
#include "actors/web/exchange.h"

/* All that a caller may choose. */
struct start {
    const struct publication *publication;
    bool is_conversation;
    const char *task; /* or NULL, for the pipeline's own */
    const json_t *inputs, *metadata;
    struct attached attached;
    /* The same id and fingerprint give the same run. With no id, it is a new run. */
    const char *run, *fingerprint;
};

/* NULL if it has responded with 404. */
const struct publication *start_find(struct exchange *exchange, const char *name);

/* A digest of the request's JSON body. */
const char *start_fingerprint(struct exchange *exchange);
/* The id of the run for an idempotency key. It differs for each token's name and each `scope`. */
const char *start_id_for_key(struct exchange *exchange, const char *scope, const char *key);
/* That id for the header Idempotency-Key, or NULL if the request has none. */
const char *start_id_from_header(struct exchange *exchange, const char *scope);

/* The callback gets the broker's `ok`. A refusal becomes the response. */
void start_run(struct exchange *exchange, const struct start *start, exchange_callback *callback);
/* The same for any submit that has its pipeline and its workspace. It fills in the rest. A
 * `worker` that is set must be WORKER_FLEET. */
void start_submit(struct exchange *exchange, const struct start *start, struct msg_submit submit,
                  exchange_callback *callback);
#endif
