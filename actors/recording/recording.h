/* recording.h - all that came to a run from outside its pipeline, and the digest of each request
 * that it made. It is what `export` writes and `replay` runs on. No I/O. */
#ifndef ACTORS_RECORDING_RECORDING_H
#define ACTORS_RECORDING_RECORDING_H
#include "common/protocol/blob.h"
#include "common/protocol/recording.h"

#define RECORDING_FORMAT 1

typedef struct recording {
    struct arena *arena;
    struct recorded_run run;
    GPtrArray *turns;  /* struct recorded_turn, in the order that they began */
    GHashTable *blobs; /* struct bytes, by hash */
} Recording;

struct recording *recording_create(void);
void recording_destroy(struct recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_destroy)

/* As blob_find, for every blob that the recording refers to. */
const struct blob *recording_find_blob(const struct recording *recording,
                                       bool (*visit)(void *context, const struct blob *blob),
                                       void *context);

/* An exported file, which is JSON lines: the run, each turn, and then each blob. Caller frees. */
char *recording_to_text(const struct recording *recording);
/* NULL, with the line and the reason, unless the text is a whole recording. */
struct recording *recording_from_text(struct bytes text, struct error *err);
#endif
