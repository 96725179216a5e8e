/* follow.h - waiting for a run until it ends or needs something that this command cannot give. */
#ifndef ACTORS_CLI_FOLLOW_H
#define ACTORS_CLI_FOLLOW_H
#include "actors/client/blocking.h"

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
    bool asks;         /* ask for approvals at the terminal, if there is one */
    enum patience patience;
    struct msg_show show; /* what to wait for, and how much of the result is wanted */
};

/* Returns the result, in the arena, after the feed has passed on the run's events. */
const struct msg_result *follow_run(const struct follow *follow, struct arena *arena,
                                    struct error *err);

/* Prints on standard error why no worker of a fleet can take a run, whenever the reason changes.
 * Start it zeroed. */
struct obstacle_watch {
    bool is_asking;
    int64_t due_ms;
    unsigned printed_hash; /* of the last reason that was printed */
    bool has_no_worker;    /* as of the latest answer */
};

/* Call it on each pass of the loop. The watch is the context of a request to the client. */
void obstacle_ask(struct obstacle_watch *watch, struct client *client, const char *run);

/* From now on the next Ctrl-C makes this descriptor readable. */
int interrupt_catch(void);
/* True if Ctrl-C was pressed. A second one then ends the process at once. */
bool interrupt_take(int interrupt_fd);
#endif
