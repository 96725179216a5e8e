/* flow.h - the interpreter of a pipeline's tree of steps. It keeps no state: each walk starts at
 * the root and learns from its visitor how far every participant has come. */
#ifndef BROKER_CORE_FLOW_H
#define BROKER_CORE_FLOW_H
#include "broker/core/run/run.h"

enum flow_state {
    FLOW_DONE,
    FLOW_RESTING, /* it waits for a person, a timer or a job */
    FLOW_BLOCKED, /* until the run is resumed */
    FLOW_FAILED,
    FLOW_BUSY,
};

struct flow_visitor {
    /* Called for each participant that the flow has reached. `key` names that place in the flow.
     * When the result is FLOW_DONE it has moved *conversation on to the participant's reply. */
    enum flow_state (*visit)(void *context, const char *key, const struct step *step,
                             const struct utterance **conversation);
    void *context;
};

enum flow_state flow_walk(const struct step *root, const struct utterance *task,
                          const struct flow_visitor *visitor);
#endif
