/* comparison.h - finds where a replay first differs from its recording. No I/O. */
#ifndef ACTORS_RECORDING_COMPARISON_H
#define ACTORS_RECORDING_COMPARISON_H
#include "actors/recording/recording.h"

/* Its texts are in the arena, or borrowed from the recordings. */
struct difference {
    const char *what; /* a sentence; NULL if there is no difference */
    const char *agent;
    int64_t request; /* the number of the recorded request that it is about, or 0 */
    /* If that request was made and differs: where it is in both runs. */
    const char *turn;
    size_t call;
    int64_t replayed_request;
    const char *path;                /* within the body, such as messages[0].content; or NULL */
    const char *recorded, *replayed; /* excerpts of the two values; or NULL */
};

struct comparison {
    int64_t requests; /* in the recording */
    int64_t same;
    struct difference first;
};

struct comparison compare_recordings(const struct recording *recorded,
                                     const struct recording *replayed, struct arena *arena);

/* The call at the difference's place in another replay, or NULL. */
const struct recorded_call *difference_call_in(const struct difference *difference,
                                               const struct recording *recording);

/* Sets the path and the excerpts from two bodies that differ. */
void difference_locate(struct difference *difference, const char *recorded, const char *replayed,
                       struct arena *arena);
#endif
