/* replay_run.h - submits a pipeline as a replay of a recording. */
#ifndef ACTORS_RECORDING_REPLAY_RUN_H
#define ACTORS_RECORDING_REPLAY_RUN_H
#include "actors/client/blocking.h"
#include "actors/recording/recording.h"

/* Returns the new run's id, in the arena. The client should be that of a state directory made for
 * the purpose, since the run's calls are counted and priced as the recorded ones were. */
const char *replay_run_start(struct client *client, const struct recording *recording,
                             const struct pipeline *pipeline, struct arena *arena,
                             struct error *err);
#endif
