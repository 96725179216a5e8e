/* session.h - what `run`, `resume`, `send` and `chat` share: setting a run going, showing it as it
 * goes, and reporting it. Each function that gives an exit status has said what went wrong. */
#ifndef ACTORS_CLI_SESSION_H
#define ACTORS_CLI_SESSION_H
#include "actors/cli/follow.h"
#include "actors/cli/live.h"

typedef struct session {
    const struct options *options;
    struct arena *arena;
    struct client *client;
    const char *run;
    struct feed *feed; /* NULL unless it is shown */
    struct live live;
    bool is_conversation;
    int64_t prompt; /* the id of the one that it has sent, or 0 */
} Session;

void session_clear(struct session *session);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Session, session_clear)

/* Submits a new run. The submission is given its worker here. */
int session_start(struct session *session, struct msg_submit submit);
/* Finds a run, and gives its bare result. */
int session_find(struct session *session, const char *prefix, const struct msg_result **page);
/* The first operand is a file, for a new conversation, or else the id of one. *page is NULL for a
 * new one. */
int session_open_conversation(struct session *session, const struct msg_result **page);

/* At a terminal, shows the events that come after this result; with NULL, all of them. */
int session_show(struct session *session, const struct msg_result *page);
/* Gives the run this command's worker, and continues it, if it needs either. */
int session_resume(struct session *session, const struct msg_result *page);

/* Detaches from the run, or follows and reports it. */
int session_conclude(struct session *session);
/* Call it before exiting while the run is stopped. It lets the worker finish its current work, or
 * pauses a sleeping run that would be left with no worker. */
void session_leave(struct session *session, const struct msg_result *page);
#endif
