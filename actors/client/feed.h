/* feed.h - events in order, each once and with no gap: live from the PUB socket where it has
 * them, and from the journal where it has not. */
#ifndef ACTORS_CLIENT_FEED_H
#define ACTORS_CLIENT_FEED_H
#include "actors/client/client.h"

struct feed_handlers {
    void (*on_record)(void *context, const struct record *record);
    void (*on_delta)(void *context, const struct msg *delta); /* or NULL; deltas can have gaps */
    void *context;
};

typedef struct feed {
    struct client *client;
    struct socket *socket;
    const char *run;
    struct feed_handlers handlers;
    int64_t seq, run_seq; /* of the last event that was passed on */
    int64_t check_ms;     /* when the journal is next asked, in case the last event was lost */
    bool broker_stopping;
} Feed;

/* Of one run, or with NULL of all. Borrows the client and the run's id. */
struct feed *feed_open(struct client *client, const char *run, int64_t after_seq,
                       const struct feed_handlers *handlers, struct error *err);
void feed_close(struct feed *feed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Feed, feed_close)

/* Passes on what has come. Call it when feed->socket is readable, and a few times a second. */
int feed_pump(struct feed *feed, struct error *err);
/* Passes on all that the journal holds now. */
int feed_catch_up(struct feed *feed, struct error *err);
#endif
