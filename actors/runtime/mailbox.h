/* mailbox.h - an actor's side of the protocol: one message at a time, one lease at a time. */
#ifndef ACTORS_RUNTIME_MAILBOX_H
#define ACTORS_RUNTIME_MAILBOX_H
#include "actors/connection/link.h"
#include "common/base/id.h"

/* For an actor that is its own worker. It sends heartbeats and no hello, and nobody would start it
 * again if it exited. */
struct external_actor {
    void (*on_message)(void *context, const struct msg *msg); /* every message */
    /* Before each sleep; it may lower *wait_ms. False to wait for the broker no longer. */
    bool (*before_sleep)(void *context, int *wait_ms);
    void *context;
};

struct mailbox {
    struct link *link;
    const struct external_actor *external_actor; /* or NULL */
    struct id run;                               /* and lease: what it is working on, or last was */
    int64_t lease;
    bool keeps;     /* it has children that are waiting for the lease after that one */
    bool halted;    /* the broker wants that lease back */
    bool nudged;    /* what it last asked may now get another answer */
    bool unwatched; /* nobody would read its streamed text */
    bool dismissed;
};

/* Waits for the next `assign`, in the arena. False when the actor is to exit. */
bool mailbox_await_assignment(struct mailbox *mailbox, struct msg *msg, struct arena *arena);

/* Sends a request under the lease and waits, for as long as it takes, for its answer. A
 * external actor that waits no longer gets `halt`. */
struct msg mailbox_ask(struct mailbox *mailbox, struct msg request, struct arena *arena);

/* Sent once, under the lease. */
void mailbox_tell(struct mailbox *mailbox, struct msg msg);

/* Gives a external actor its turn before a sleep. False if it waits no longer. */
bool mailbox_before_sleep(struct mailbox *mailbox, int *wait_ms);

/* Reads what has come, without waiting. False once the lease is wanted back. */
bool mailbox_poll(struct mailbox *mailbox);
#endif
