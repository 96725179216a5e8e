/* variables.h - whether a private worker has the environment variables that a pipeline needs. */
#ifndef COMMON_PIPELINE_VARIABLES_H
#define COMMON_PIPELINE_VARIABLES_H
#include "common/protocol/types.h"

enum variable_need {
    NEED_TO_NOTIFY, /* those that its commands were started with */
    NEED_TO_RUN,    /* and those that hold its keys */
};

/* Of this process, in the arena. */
struct variables variables_here(struct arena *arena);

/* True for those that a shell changes from one command to the next, such as PWD. */
bool variables_is_set_by_shell(const char *name);

/* The first variable that holds one of the provider's keys and is not in `set`; or NULL. */
const char *variables_missing_key(struct texts set, const struct provider *provider);
/* The name of the first variable that is missing, with the reason in `why`; or NULL. */
const char *variables_missing(const struct variables *variables, const struct pipeline *pipeline,
                              enum variable_need need, struct error *why);
#endif
