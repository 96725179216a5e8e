/* mailbox.h - an actor's side of the protocol: one message at a time, one lease at a time. */
#ifndef ACTORS_RUNTIME_MAILBOX_H
#define ACTORS_RUNTIME_MAILBOX_H
#include "actors/runtime/link.h"
#include "common/id.h"

struct mailbox {
    struct link *link;
    struct id run; /* and lease: what it is working on, or last was */
    int64_t lease;
    bool keeps;  /* it has children that are waiting for the lease after that one */
    bool halted; /* the broker wants that lease back */
    bool nudged; /* what it last asked may now get another answer */
    bool dismissed;
};

/* Waits for the next `assign`, in the arena. False when the actor is to exit. */
bool mailbox_await_assignment(struct mailbox *mailbox, struct msg *msg, struct arena *arena);

/* Sends a request under the lease and waits, for as long as it takes, for its answer. */
struct msg mailbox_ask(struct mailbox *mailbox, struct msg request, struct arena *arena);

/* Sent once, under the lease. */
void mailbox_tell(struct mailbox *mailbox, struct msg msg);

/* Reads what has come, without waiting. False once the lease is wanted back. */
bool mailbox_attend(struct mailbox *mailbox);
#endif
