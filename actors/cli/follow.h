/* follow.h - staying with a run until it has no more for this command. */
#ifndef ACTORS_CLI_FOLLOW_H
#define ACTORS_CLI_FOLLOW_H
#include "actors/cli/feed.h"

/* What to do when the run waits for a person. */
enum patience {
    PATIENCE_NONE,
    PATIENCE_WITH_WORKER, /* stay while a worker does */
    PATIENCE_ENDLESS,
};

struct follow {
    struct client *client;
    const char *run;
    struct feed *feed; /* or NULL */
    int interrupt_fd;  /* a signal there interrupts the run; or -1 */
    bool asks;         /* at the terminal, if there is one */
    enum patience patience;
    bool ends_at_sleep;
    struct msg_show show; /* how much of the result is wanted */
};

/* Returns the result, in the arena, after the feed has passed on the run's events. */
const struct msg_result *follow_run(const struct follow *follow, struct arena *arena,
                                    struct error *err);

/* From now on the next Ctrl-C makes this descriptor readable. */
int interrupt_catch(void);
/* True if it has come. Another then ends the process at once. */
bool interrupt_take(int interrupt_fd);
#endif
