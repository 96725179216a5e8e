/* tail.h - the journal's events for many followers, each in order and with no gap. Unlike a feed it
 * never waits: one subscription serves those that keep up, and any other reads the journal at its
 * own pace until it has caught up. */
#ifndef ACTORS_WEB_TAIL_H
#define ACTORS_WEB_TAIL_H
#include "actors/web/asker.h"
#include "actors/web/drafts.h"

struct follower {
    const char *run; /* or NULL for all */
    int64_t seq;     /* it is given the events after this one */
    void (*on_record)(void *context, const struct record *record);
    delta_handler *on_delta;               /* or NULL; deltas can have gaps */
    bool (*has_room)(const void *context); /* or NULL. With room, it may get a page at once */
    void *context;

    /* The tail's own. */
    struct tail *tail;
    bool live, asking, missed;
};

/* Borrows the uplink and the asker. `seq` is the journal's latest. */
struct tail *tail_open(const struct uplink *uplink, struct asker *asker, int64_t seq,
                       struct error *err);
void tail_close(struct tail *tail);

/* Borrows the follower until it leaves, which it must not do from within a handler. */
void tail_join(struct tail *tail, struct follower *follower);
void tail_leave(struct follower *follower);

int64_t tail_seq(const struct tail *tail);
bool tail_saw_broker_stop(const struct tail *tail);

/* What to wait on before the next pump, or NULL. */
struct socket *tail_socket(const struct tail *tail);
/* Passes on what has been published. Call it a few times a second at least. */
void tail_pump(struct tail *tail);
/* Asks the journal for the followers that are behind and have room. Call it before each sleep. */
void tail_tend(struct tail *tail);
#endif
