/* isolated.h - the decisions of the `isolated` and `apply` steps. `path` is the step's node. */
#ifndef BROKER_CORE_FLOW_ISOLATED_H
#define BROKER_CORE_FLOW_ISOLATED_H
#include "broker/core/state/context.h"

/* Records the changes that an actor has reported, unless the journal has later ones. */
void isolated_save_changes(struct core *core, struct lease *lease, int64_t report,
                           const struct changes *changes);
/* For a fork: takes over the changes as they were after a turn that it keeps. */
void isolated_keep_changes(struct core *core, const struct activation *activation,
                           const struct changes *changes);

/* Ends the step, and adds its diff to the conversation. */
void isolated_finish(struct core *core, struct run *run, const char *path,
                     const struct message *conversation);

/* Records which isolated step an `apply` takes: the latest of that name in the conversation. */
int isolated_choose(struct core *core, struct run *run, const char *path, const struct step *step,
                    const struct message *conversation, struct error *why);
#endif
