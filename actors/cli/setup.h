/* setup.h - what is read and checked before anything is submitted. */
#ifndef ACTORS_CLI_SETUP_H
#define ACTORS_CLI_SETUP_H
#include "actors/cli/options.h"
#include "common/protocol/message.h"

/* FOR_FLEET can be added to either. */
enum purpose { FOR_PIPELINE, FOR_CONVERSATION, FOR_FLEET };

/* In the arena. */
const struct pipeline *setup_pipeline(const char *path, enum purpose purpose,
                                      const struct options *options, struct arena *arena,
                                      struct error *err);

/* For a private worker: fails if a variable that holds one of its keys is not set here. */
int setup_check_keys(const struct pipeline *pipeline, struct error *err);
/* The part of that which is about what its commands are given. */
int setup_check_env(const struct pipeline *pipeline, struct error *err);

/* All of that, and the workspace: a submission with no task and no worker yet. */
int setup_submission(enum purpose purpose, const struct options *options, struct msg_submit *submit,
                     struct arena *arena, struct error *err);
#endif
