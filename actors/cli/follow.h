/* follow.h - waiting for a run to stop. */
#ifndef ACTORS_CLI_FOLLOW_H
#define ACTORS_CLI_FOLLOW_H
#include "actors/cli/feed.h"

/* Returns its result, in the arena, after the feed, if there is one, has passed on its events.
 * Unless interrupt_fd is -1, a signal there interrupts the run. */
const struct result *follow_run(struct client *client, const char *run, struct feed *feed,
                                int interrupt_fd, struct arena *arena, struct error *err);

/* From now on the first Ctrl-C makes this descriptor readable. */
int interrupt_catch(void);
/* True if it has come. The second then ends the process at once. */
bool interrupt_take(int interrupt_fd);
#endif
