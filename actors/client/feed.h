/* feed.h - events in order, each once and with no gap. They come from the broker's PUB socket, and
 * those that were lost there are fetched from the journal. Nothing here waits.
 *
 * Each pass of the caller's loop runs feed_before_sleep, client_wait, client_dispatch and
 * feed_dispatch, as client_poll does. */
#ifndef ACTORS_CLIENT_FEED_H
#define ACTORS_CLIENT_FEED_H
#include "actors/client/client.h"
#include "actors/client/paging.h"

typedef void delta_handler(void *context, const struct msg *delta);

struct feed_handlers {
    record_handler *on_record;
    delta_handler *on_delta; /* or NULL; deltas can have gaps */
    void *context;
    /* For a slow consumer, or NULL. While it returns false, events are held back. Once it returns
     * true, a whole page of them may be delivered at once. */
    bool (*has_room)(const void *context);
    /* Called when the reader has caught up with the journal and turns to live events; or NULL. */
    void (*on_live)(void *context);
    /* on_delta gets only the text that another reader or subscriber has asked actors to send. */
    bool is_passive;
};

/* One consumer's position in the events. The caller sets the first three fields. */
struct feed_reader {
    const char *run; /* or NULL for all runs */
    int64_t seq;     /* of the last event delivered; it gets those after this one */
    struct feed_handlers handlers;

    struct feed *feed;
    int64_t run_seq;
    bool is_live;       /* it takes events from the socket, and otherwise from the journal */
    bool is_fetching;   /* a history request is in flight */
    bool has_missed;    /* an event that the request in flight may not cover */
    bool is_subscribed; /* to the streamed text */
};

typedef struct feed {
    struct client *client;
    struct socket *socket;
    struct feed_reader main; /* detects gaps in what is published, for all the readers */
    GPtrArray *readers;      /* added with feed_add_reader */
    int64_t check_ms;        /* when to ask the journal whether the latest event was lost */
    struct error problem;    /* for feed_dispatch to report, or empty */
    GBytes *first_delta;     /* held back until the events before it have come, or NULL */
    bool has_read;           /* anything, from the socket */
    bool broker_stopping;
} Feed;

/* Delivers the events of one run, or with NULL of all, that come after `seq`. Giving the run's
 * run_seq at that point saves a request; 0 is always safe. Borrows the client and the run's id. */
struct feed *feed_open(struct client *client, const char *run, int64_t seq, int64_t run_seq,
                       const struct feed_handlers *handlers, struct error *err);
/* Remove the added readers first. */
void feed_close(struct feed *feed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Feed, feed_close)

/* Lets another consumer share the subscription. One that starts in the past or falls behind reads
 * the journal at its own pace, and delays no other. The reader is borrowed until it is removed,
 * which must not be done from a handler. */
void feed_add_reader(struct feed *feed, struct feed_reader *reader);
void feed_remove_reader(struct feed_reader *reader);

/* Asks the journal for the events of readers that are behind. Returns the socket to wait on, or
 * NULL while a gap is being filled. Call it a few times a second at least. */
struct socket *feed_before_sleep(struct feed *feed);
/* Delivers what has been published. Fails if an event could not be read or the broker refused to
 * give its history; the feed can still be used after that. */
int feed_dispatch(struct feed *feed, struct error *err);
/* Makes the feed consult the journal. main.is_live is false until it has delivered all of it. */
void feed_refresh(struct feed *feed);
#endif
