/* jobs.h - commands that agents start in the background. A job runs at most once. */
#ifndef BROKER_CORE_FLOW_JOBS_H
#define BROKER_CORE_FLOW_JOBS_H
#include "broker/core/state/context.h"

/* Records the wakeup or the job that a built-in tool asks for, just before that tool's result. */
void jobs_run_broker_tool(struct core *core, struct lease *lease, int64_t report,
                          const struct broker_tool *tool);
/* Records the end that a job's actor reports. */
void jobs_finish(struct core *core, struct activation *background, int64_t report,
                 const struct turn_end *end);
/* Finds actors for the run's jobs, stops those that were cancelled, and ends those that were lost.
 */
void jobs_advance(struct core *core, struct run *run, bool may_start);

/* How a job stands, for its owner to read. In the arena. */
const char *job_describe(const struct job *job, struct arena *arena);
/* The answer to `inspect`. In the arena. */
struct msg_jobs jobs_inspect(struct core *core, const struct activation *owner, const char *job_id,
                             struct arena *arena);
#endif
