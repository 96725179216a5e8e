/* fetch.h - reads requests and recordings from a broker, for a client that may wait. */
#ifndef ACTORS_RECORDING_FETCH_H
#define ACTORS_RECORDING_FETCH_H
#include "actors/client/blocking.h"
#include "actors/recording/recording.h"

/* What the run's model call with that number, from 1, was built from. In the arena. */
const struct msg_call_inputs *fetch_call_inputs(struct client *client, const char *run,
                                                int64_t number, struct arena *arena,
                                                struct error *err);
/* The body of that call, as rebuild_request gives it. */
const char *fetch_request(struct client *client, const char *run,
                          const struct msg_call_inputs *inputs, struct arena *arena,
                          struct error *err);

/* The run's recording so far, without the content of its blobs. NULL on failure. */
struct recording *fetch_recording(struct client *client, const char *run, struct error *err);
int fetch_recording_blobs(struct client *client, struct recording *recording, struct error *err);
#endif
