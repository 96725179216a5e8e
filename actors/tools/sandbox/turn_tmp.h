/* turn_tmp.h - the folder that a model's commands see as /tmp for one turn.
 *
 * It is on disk, in the state directory, because the turn may go on in another process, as it does
 * after waiting for an approval. Its content is the model's: never follow a link in it. */
#ifndef ACTORS_TOOLS_SANDBOX_TURN_TMP_H
#define ACTORS_TOOLS_SANDBOX_TURN_TMP_H
#include <stdint.h>

#include "common/base/arena.h"
#include "common/base/error.h"

/* The folder of a turn that was cancelled or lost goes once it has been unused for this long. */
#define TURN_TMP_DAYS_KEPT 7

const char *turn_tmp_path(const char *state_directory, const char *run, int64_t turn,
                          struct arena *arena);

/* Makes the folder if it is missing, and marks it as in use. */
int turn_tmp_prepare(const char *folder, struct error *err);

void turn_tmp_remove(const char *folder);

/* The space that it takes. INT64_MAX if a part of it cannot be measured in time. */
int64_t turn_tmp_bytes(const char *folder);
#endif
