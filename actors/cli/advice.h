/* advice.h - the commands that remedy each of the broker's typed causes. */
#ifndef ACTORS_CLI_ADVICE_H
#define ACTORS_CLI_ADVICE_H
#include "actors/client/remedy.h"

remedy_wording advice_for;

/* The exit status for a request that has failed, given what came as its answer. */
int exit_status_of_refusal(const struct msg *answer);
#endif
