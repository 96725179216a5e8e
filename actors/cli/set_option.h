/* set_option.h - turns each --set NAME=VALUE into the input of that name. */
#ifndef ACTORS_CLI_SET_OPTION_H
#define ACTORS_CLI_SET_OPTION_H
#include "actors/client/attach.h"
#include "common/protocol/message.h"

/* Sets the inputs of a submission that has its pipeline. Unless it is a fork, which keeps its
 * source's, this also fails if a required input has no value. Images and PDFs are added to
 * `attached`, which is NULL for a fork or a conversation. */
int set_option_apply(struct texts settings, struct msg_submit *submit, struct attached *attached,
                     struct arena *arena, struct error *err);
#endif
