/* background.h - what jobs and notifications have in common. */
#ifndef BROKER_CORE_FLOW_BACKGROUND_H
#define BROKER_CORE_FLOW_BACKGROUND_H
#include "broker/core/state/context.h"

/* Emits the record that ends a background activation, and frees its actor. `report` is the actor's,
 * or 0. */
void background_end(struct core *core, struct activation *background, int64_t report,
                    struct record record);
#endif
