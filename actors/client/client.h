/* client.h - the asynchronous client of the broker, which the command line, the gateway and the C
 * library share. Any number of requests can be in flight. Each is sent again until it is answered,
 * also across a restart of the broker (see link.h).
 *
 * The caller owns the loop: it calls client_wait and client_dispatch in turn. Handlers run only
 * inside client_dispatch. feed.h adds events, and blocking.h has calls that wait. */
#ifndef ACTORS_CLIENT_CLIENT_H
#define ACTORS_CLIENT_CLIENT_H
#include "actors/client/private_worker.h"
#include "actors/connection/link.h"
#include "common/protocol/record.h"

#define WORKER_SLOTS_USUAL 64

typedef struct client {
    struct uplink *uplink;
    struct home *home; /* belongs to the uplink */
    int presence_fd;   /* holds the lock that shows the broker that this client is alive */
    struct link *link;
    struct private_worker *worker; /* or NULL */
    GHashTable *in_flight;         /* requests, by id */
    GQueue answered;               /* requests whose handlers have yet to run */
    bool on_fleet;                 /* the run that the caller is working on uses the fleet */
    bool welcomed;                 /* the broker has been heard from */
    int64_t opened_ms;
} Client;

/* Starts the broker if need be and, unless worker_slots is 0 or the work is for a fleet, a private
 * worker with at least that many slots. */
struct client *client_open(int64_t worker_slots, struct error *err);
/* Ends the worker, unless it was released. Handlers that have not run are dropped. */
void client_close(struct client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_close)

/* The answer may be a refusal. It is valid until the handler returns. */
typedef void answer_handler(void *context, const struct msg *answer);

/* Values for join_bytes. The client fetches and joins further pages of an answer until it holds
 * that many bytes. An answer that is cut short there has `more` set. */
#define ONE_PAGE ((size_t)0)
#define ALL_PAGES SIZE_MAX

/* With a NULL handler, the answer is dropped. */
void client_send(struct client *client, struct msg request, size_t join_bytes,
                 answer_handler *handler, void *context);

/* A place for an answer, for a caller that checks `is_ready` instead of having a handler. */
struct future {
    struct arena *arena; /* set by the caller; receives what the answer points to */
    bool is_ready;
    struct msg answer;
};

/* Cancels any earlier request for this future. Cancel it before it goes out of scope. */
void client_send_for(struct client *client, struct msg request, size_t join_bytes,
                     struct future *future);

/* Drops the answers for a handler's context, or for a future. The broker still gets the requests,
 * except that a `show` that waits is not sent again. */
void client_cancel(struct client *client, const void *context);
size_t client_requests_in_flight(const struct client *client);

/* Sleeps until the broker has sent something, one of `others` is ready, or wait_ms has passed.
 * Fails if the broker cannot be started or reached. */
int client_wait(struct client *client, struct poll_item *others, size_t count, int wait_ms,
                struct error *err);
/* Reads what the broker has sent and completes futures, but runs no handler. Fails if the broker
 * says that it cannot go on; the requests are kept for the next broker. */
int client_receive(struct client *client, struct error *err);
/* The same, and then runs the handlers of all answered requests. */
int client_dispatch(struct client *client, struct error *err);

/* True if the run is on this command's private worker. */
bool client_carries(const struct client *client, const struct msg_result *page);
/* The id of its private worker, which is started if it has none; or else WORKER_FLEET. */
const char *client_worker(struct client *client, struct error *err);
#endif
