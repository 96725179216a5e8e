/* blocking.h - calls that wait for the broker, built on client.h and feed.h. What they return is in
 * the arena, and a refusal is a failure. */
#ifndef ACTORS_CLIENT_BLOCKING_H
#define ACTORS_CLIENT_BLOCKING_H
#include "actors/client/feed.h"

/* The longest that a loop should sleep, so that the feed can check for lost events. */
#define CLIENT_POLL_MS 250

/* One pass of an event loop: sleeps as client_wait does, and then runs the handlers of the answers
 * and events that have come. The feed may be NULL. */
int client_poll(struct client *client, struct feed *feed, struct poll_item *others, size_t count,
                int wait_ms, struct error *err);
/* Polls until the feed has delivered every event that the journal holds now. */
int client_catch_up(struct feed *feed, struct error *err);
/* For a future that is ready with the answer to `show`. Returns the result after the feed, which
 * may be NULL, has delivered the events that led to it. */
const struct msg_result *client_take_result(const struct future *future, struct feed *feed,
                                            struct error *err);
/* Sends `show`, polls until it is answered, and takes the result in that way. */
const struct msg_result *client_await_result(struct client *client, struct feed *feed,
                                             const char *run, struct msg_show show,
                                             struct arena *arena, struct error *err);

/* The calls below run no handler of the client or the feed, so a handler may make them. */

/* Gives the first page of the answer. After a refusal, *answer holds it. */
int client_ask(struct client *client, struct msg request, struct msg *answer, struct arena *arena,
               struct error *err);
/* The same, with all pages joined. */
int client_ask_all(struct client *client, struct msg request, struct msg *answer,
                   struct arena *arena, struct error *err);

/* The id of the only run that has this prefix. */
const char *client_find_run(struct client *client, const char *prefix, struct arena *arena,
                            struct error *err);
const struct msg_result *client_result(struct client *client, const char *run, struct msg_show show,
                                       struct arena *arena, struct error *err);
/* The run's pipeline as it is now. Sets client->on_fleet for that run. */
const struct pipeline *client_pipeline(struct client *client, const char *run, struct arena *arena,
                                       struct error *err);
/* Appends a struct run_row for each run, newest first. */
int client_list_runs(struct client *client, bool all, GArray *rows, struct arena *arena,
                     struct error *err);
/* Passes the run's records to the handler, from its first up to last_seq. */
int client_read_history(struct client *client, const char *run, int64_t last_seq,
                        record_handler *handler, void *context, struct error *err);
#endif
