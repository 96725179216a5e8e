/* rebuild.h - builds the body of a past model call again, with the code that first built it. No
 * I/O: a client sends `show_call`, joins the pages, and downloads each blob that blob_find finds in
 * the answer. fetch.h does that for a client that may wait. */
#ifndef ACTORS_RECORDING_REBUILD_H
#define ACTORS_RECORDING_REBUILD_H
#include "common/protocol/message.h"

/* `blobs` has a struct bytes for each hash. The body is in the arena. NULL if it cannot be built,
 * or does not have the recorded digest. A call that is under way, or whose actor died, has no
 * digest to be checked against. */
const char *rebuild_request(const struct msg_call_inputs *inputs, GHashTable *blobs,
                            struct arena *arena, struct error *err);
#endif
