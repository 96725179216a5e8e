/* client.h - a client's connection to the broker. */
#ifndef ACTORS_CLIENT_CLIENT_H
#define ACTORS_CLIENT_CLIENT_H
#include "actors/client/private_worker.h"
#include "actors/connection/link.h"
#include "common/protocol/record.h"

#define WORKER_SLOTS_USUAL 64

typedef struct client {
    struct uplink *uplink;
    struct home *home; /* the uplink's */
    int presence_fd;
    struct link *link;
    struct private_worker *worker; /* or NULL */
    GQueue set_aside;              /* answers that came while another was awaited */
    bool on_fleet;                 /* the run in hand is */
    bool welcomed;
    int64_t opened_ms;
} Client;

/* Starts the broker if need be and, unless worker_slots is 0 or the work is for a fleet, a private
 * worker. */
struct client *client_open(int64_t worker_slots, struct error *err);
/* Ends the worker, unless it was detached. */
void client_close(struct client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_close)

/* Sends a request and waits for its answer, which is put in the arena. A refusal is a failure. */
int client_ask(struct client *client, struct msg request, struct msg *answer, struct arena *arena,
               struct error *err);

/* For requests made with link_request. 1 with an answer, 0 if none waits, or -1 if the broker
 * cannot go on. */
int client_read(struct client *client, struct msg *answer, struct arena *arena, struct error *err);

/* Sleeps until an answer may wait, one of the other watches is ready, or wait_ms has passed. */
int client_wait(struct client *client, struct poll_item *others, size_t count, int wait_ms,
                struct error *err);

/* The id of the one run that starts so. In the arena. */
const char *client_find_run(struct client *client, const char *prefix, struct arena *arena,
                            struct error *err);

/* The whole result, given the first page of what `show` asked for. In the arena. */
const struct msg_result *client_complete_result(struct client *client, struct msg_result page,
                                                struct msg_show show, struct arena *arena,
                                                struct error *err);
const struct msg_result *client_result(struct client *client, const char *run, struct msg_show show,
                                       struct arena *arena, struct error *err);
/* The run's pipeline as it is now, in the arena. That becomes the run in hand. */
const struct pipeline *client_pipeline(struct client *client, const char *run, struct arena *arena,
                                       struct error *err);
/* Appends a struct run_row for each run, newest first. */
int client_list_runs(struct client *client, bool all, GArray *rows, struct arena *arena,
                     struct error *err);

/* True if the run is on this command's private worker. */
bool client_carries(const struct client *client, const struct msg_result *page);
/* The id of its private worker, which is started if it has none; or else WORKER_FLEET. */
const char *client_worker(struct client *client, struct error *err);
#endif
