/* lease.h - one attempt at a turn, as the code that takes the turn sees it. */
#ifndef ACTORS_RUNTIME_LEASE_H
#define ACTORS_RUNTIME_LEASE_H
#include "actors/child/child.h"
#include "actors/child/secrets.h"
#include "actors/runtime/mailbox.h"
#include "common/vigil.h"

/* What an actor's children need from its host. */
struct host {
    const char *guardian;
    int presence_fd; /* the worker's lock */
};

struct lease {
    struct mailbox *mailbox;
    const struct host *host;
    struct arena *arena; /* lasts as long as the lease */
    const struct msg_assign *assignment;
    const struct agent *agent;
    GArray *entries; /* struct entry: the transcript */
    struct secrets *secrets;
    int64_t deadline_ms;
    struct vigil vigil; /* gives up when the broker wants the lease back */

    struct msg_report news; /* goes with the next report */
    int64_t call;           /* the latest that the broker granted */
    GString *unsent_text;
    int64_t sent_text_bytes, text_due_ms;
};

/* False if the broker took it back before the transcript was whole. Either way, end it. */
bool lease_begin(struct lease *lease, struct mailbox *mailbox, const struct host *host,
                 const struct msg_assign *assignment, struct arena *arena);
/* Reports how the turn ended; with NULL, lets go of it unfinished. */
void lease_end(struct lease *lease, const struct turn_end *end);

/* Each waits for the broker's word. False means that nothing more may be started. */
bool lease_reserve(struct lease *lease, const struct reservation *reservation);
bool lease_intend(struct lease *lease, const struct intent *intent);
bool lease_pause(struct lease *lease, int64_t duration_ms);

/* Of the latest call. It is recorded with the next of the above, or at the end. */
void lease_settle(struct lease *lease, struct settlement settlement);

/* Passes on the latest call's text for monitors: the first at once, then a few times a second. */
void lease_stream(struct lease *lease, const char *text);

/* An ending for a turn that went wrong, with any key taken out of the cause. */
const struct turn_end *lease_failure(struct lease *lease, enum finish finish, const char *text,
                                     const char *format, ...) G_GNUC_PRINTF(4, 5);
const char *lease_redact(struct lease *lease, const char *text);
#endif
