/* show_calls.h - `troupe show --request` and `--full`. */
#ifndef ACTORS_CLI_SHOW_CALLS_H
#define ACTORS_CLI_SHOW_CALLS_H
#include "actors/client/blocking.h"

/* Prints the body of the run's model call with that number. Returns the exit status. */
int show_request(struct client *client, const char *run, int64_t number, struct arena *arena);

/* Prints each prompt, model call and result of the run, up to that record. */
int show_full(struct client *client, const char *run, int64_t last_seq, struct error *err);
#endif
