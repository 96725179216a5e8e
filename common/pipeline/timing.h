/* timing.h - when a schedule ticks. */
#ifndef COMMON_PIPELINE_TIMING_H
#define COMMON_PIPELINE_TIMING_H
#include "common/base/error.h"
#include "common/protocol/types.h"

/* The wall time of the first tick after `now_ms`, or -1 if the timing is not valid on this host.
 * `every` counts from `from_ms`, which is not later than now. */
int64_t timing_next_ms(const struct timing *timing, int64_t from_ms, int64_t now_ms,
                       struct error *err);
#endif
