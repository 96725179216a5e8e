/* errands.h - work outside the flow. A job runs at most once; a notification at least once. */
#ifndef BROKER_CORE_ERRANDS_H
#define BROKER_CORE_ERRANDS_H
#include "broker/core/state.h"

/* Records what a built-in tool asks of the broker, just before that tool's result. */
void errands_do_chore(struct core *core, struct lease *lease, int64_t report,
                      const struct broker_tool *broker_tool);
/* Records the end that an errand's actor reports. */
void errands_finish(struct core *core, struct lease *lease, int64_t report,
                    const struct turn_end *end);

/* Each finds actors for those that need one, and closes those whose actor has gone. */
void errands_tend_jobs(struct core *core, struct run *run, bool may_start);
void errands_tend_notifications(struct core *core, struct run *run);

/* The answer to `inspect`. In the arena. */
struct msg_jobs errands_inspect(const struct activation *owner, const char *job_id,
                                struct arena *arena);
#endif
