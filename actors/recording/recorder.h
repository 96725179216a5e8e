/* recorder.h - makes a run's recording from its journal records. No I/O. */
#ifndef ACTORS_RECORDING_RECORDER_H
#define ACTORS_RECORDING_RECORDER_H
#include "actors/recording/recording.h"
#include "common/protocol/record.h"

typedef struct recorder Recorder;

struct recorder *recorder_create(void);
void recorder_destroy(struct recorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_destroy)

/* Give it each of the run's records in order. `context` is the recorder. */
void recorder_feed(void *context, const struct record *record);
/* Caller owns the result, which has no content for its blobs. NULL if the run cannot be replayed.
 */
struct recording *recorder_finish(struct recorder *recorder, struct error *err);
#endif
