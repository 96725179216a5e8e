/* setup.h - what is read and checked before anything is submitted. */
#ifndef ACTORS_CLI_SETUP_H
#define ACTORS_CLI_SETUP_H
#include "actors/cli/options.h"
#include "actors/client/variables.h"
#include "common/protocol/message.h"

/* FOR_FLEET can be added to either. */
enum purpose { FOR_PIPELINE, FOR_CONVERSATION, FOR_FLEET };

/* In the arena. */
const struct pipeline *setup_pipeline(const char *path, enum purpose purpose,
                                      const struct options *options, struct arena *arena,
                                      struct error *err);

/* That, its variables and the workspace: a submission with no task and no worker yet. */
int setup_submission(enum purpose purpose, const struct options *options, struct msg_submit *submit,
                     struct arena *arena, struct error *err);
#endif
