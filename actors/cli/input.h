/* input.h - the text that a user hands over: tasks, prompts and their attachments. */
#ifndef ACTORS_CLI_INPUT_H
#define ACTORS_CLI_INPUT_H
#include "actors/cli/options.h"

#include "actors/client/attach.h"
#include "common/protocol/message.h"

/* Sets the task of a submission that has its pipeline. If none is typed, the pipeline's own is
 * used, or else standard input, or else a list of the inputs. */
int input_run_task(const struct options *options, struct attached *attached,
                   struct msg_submit *submit, struct arena *arena, struct error *err);

/* The prompt for `troupe send`, with its attachments. In the arena. */
const char *input_task(const struct options *options, struct attached *attached,
                       struct arena *arena, struct error *err);
#endif
