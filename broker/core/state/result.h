/* result.h - a run as clients see it. What these return borrows from the run and the arena. */
#ifndef BROKER_CORE_STATE_RESULT_H
#define BROKER_CORE_STATE_RESULT_H
#include "broker/core/state/run.h"

/* True if the request is for something that a run loaded from a checkpoint has skipped. It can then
 * be answered only once the run has its whole copy. */
bool result_needs_skipped(const struct run *run, const struct msg_show *request);
/* The result, with as much of its lists as fits a page, after what the client already has. */
struct msg_result result_page(const struct run *run, const struct msg_show *request,
                              struct arena *arena);

struct approval_row result_approval(const struct approval *approval);
struct run_row result_row(const struct run *run, struct arena *arena);
#endif
