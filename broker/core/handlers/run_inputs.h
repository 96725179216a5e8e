/* run_inputs.h - settles the inputs and the task of a run that starts, forks or is reloaded. */
#ifndef BROKER_CORE_HANDLERS_RUN_INPUTS_H
#define BROKER_CORE_HANDLERS_RUN_INPUTS_H
#include "broker/core/state/run.h"

struct run_inputs {
    const char *task;     /* NULL for a conversation */
    bool is_default_task; /* it was made from the inputs */
    const char *values;   /* a JSON object, or NULL if the pipeline has no inputs */
};

/* `source` is the run that is forked, or NULL. The texts are in the arena, or borrowed. */
int run_inputs_settle(const struct msg_submit *submit, const struct run *source,
                      struct run_inputs *inputs, struct arena *arena, struct error *err);

/* The run keeps its task and its values. An input that the edit adds takes its default. */
int run_inputs_reload(const struct run *run, const struct pipeline *edited, const char **values,
                      struct arena *arena, struct error *err);
#endif
