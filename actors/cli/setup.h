/* setup.h - the functions of submission.h, with their options taken from the command line. */
#ifndef ACTORS_CLI_SETUP_H
#define ACTORS_CLI_SETUP_H
#include "actors/cli/options.h"
#include "actors/client/submission.h"

const struct pipeline *setup_pipeline(const char *path, enum purpose purpose,
                                      const struct options *options, struct arena *arena,
                                      struct error *err);

/* The file is the first operand. */
int setup_submission(enum purpose purpose, const struct options *options, struct msg_submit *submit,
                     struct arena *arena, struct error *err);
#endif
