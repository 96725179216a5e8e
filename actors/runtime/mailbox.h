/* mailbox.h - an actor's side of the protocol: one message at a time, one lease at a time. */
#ifndef ACTORS_RUNTIME_MAILBOX_H
#define ACTORS_RUNTIME_MAILBOX_H
#include "actors/connection/link.h"
#include "common/base/id.h"

/* Hooks for an actor inside a user's program, which is also its own worker. It sends heartbeats
 * instead of `hello`, and must not exit, since nobody would start it again. */
struct external_actor {
    void (*on_message)(void *context, const struct msg *msg); /* every message */
    /* Before each sleep; it may lower *wait_ms. False to wait for the broker no longer. */
    bool (*before_sleep)(void *context, int *wait_ms);
    void *context;
};

struct mailbox {
    struct link *link;
    const struct external_actor *external_actor; /* or NULL */
    /* With `lease`, identifies the current lease, or else the last one. */
    struct id run;
    int64_t lease;
    int64_t assigned_seq; /* the highest of any assignment */
    int64_t last_report;  /* the id of the report that ended it, until that is answered */
    bool keeps;           /* it keeps child processes for the participant's next lease */
    bool halted;          /* the broker wants that lease back */
    bool nudged;          /* what it last asked may now get another answer */
    bool unwatched;       /* nobody would read its streamed text */
    bool dismissed;
};

/* Waits for the next `assign`, in the arena. False when the actor is to exit. */
bool mailbox_await_assignment(struct mailbox *mailbox, struct msg *msg, struct arena *arena);

/* Sends a request under the current lease, and waits as long as it takes for the answer. If an
 * external actor stops waiting, the answer is `halt`. */
struct msg mailbox_ask(struct mailbox *mailbox, struct msg request, struct arena *arena);

/* Sends the report that ends the lease. mailbox_await_assignment waits for its answer, which may be
 * the next assignment. An external actor may stop after any lease, so it waits here. */
void mailbox_end_lease(struct mailbox *mailbox, struct msg_report report);

/* Sends a message under the current lease, once and with no answer. */
void mailbox_tell(struct mailbox *mailbox, struct msg msg);

/* Calls the external actor's before_sleep, if there is one. False if that stops waiting. */
bool mailbox_before_sleep(struct mailbox *mailbox, int *wait_ms);

/* Waits until it is nudged or halted, or until that monotonic time. */
void mailbox_await_nudge(struct mailbox *mailbox, int64_t until_ms);

/* Reads what has come, without waiting. False once the lease is wanted back. */
bool mailbox_poll(struct mailbox *mailbox);
#endif
