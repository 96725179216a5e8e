/* setup.h - what is read and checked before anything is submitted. */
#ifndef ACTORS_CLI_SETUP_H
#define ACTORS_CLI_SETUP_H
#include "actors/cli/options.h"
#include "common/protocol/message.h"

/* The pipeline that the first operand names. In the arena. */
const struct pipeline *setup_pipeline(const struct options *options, struct arena *arena,
                                      struct error *err);

/* Fails if a variable that holds one of the agent's keys is not set here. */
int setup_check_agent_keys(const struct agent *agent, struct error *err);
int setup_check_keys(const struct pipeline *pipeline, struct error *err);

/* All of that, and the workspace: a submission with no task and no worker yet. */
int setup_submission(const struct options *options, struct msg_submit *submit, struct arena *arena,
                     struct error *err);
#endif
