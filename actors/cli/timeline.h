/* timeline.h - where a run's time and money went, in 80 columns and a bounded number of lines. */
#ifndef ACTORS_CLI_TIMELINE_H
#define ACTORS_CLI_TIMELINE_H
#include "actors/client/blocking.h"

/* Of the run as it stood at that result. Prints nothing if nothing has happened. */
int timeline_print(struct client *client, const struct msg_result *page, struct error *err);
#endif
