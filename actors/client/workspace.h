/* workspace.h - the workspace of a run that is about to be submitted. */
#ifndef ACTORS_CLIENT_WORKSPACE_H
#define ACTORS_CLIENT_WORKSPACE_H
#include "common/protocol/types.h"

/* With a NULL path it is the current directory. In the arena. */
const char *workspace_choose(const struct pipeline *pipeline, const char *path, struct arena *arena,
                             struct error *err);
#endif
