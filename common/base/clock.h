/* clock.h - timeouts use the monotonic clock; what is stored uses the wall clock. */
#ifndef COMMON_BASE_CLOCK_H
#define COMMON_BASE_CLOCK_H
#include <stdint.h>

/* Stands still while this process cannot run: when it is stopped or frozen, or its machine sleeps.
 * Otherwise every timeout would expire as the process resumed, and it would give up on peers and
 * commands that had no chance to answer.
 *
 * Such a pause is recognised as a long gap between two readings. So a loop that waits for a
 * deadline must take each sleep's length from clock_until_ms, or sleep for a second at most.
 * Readings mean nothing to another process. */
int64_t clock_monotonic_ms(void);
int64_t clock_wall_ms(void);

/* How long to sleep before looking at a monotonic deadline again, as a timeout for poll. It is 0
 * once the deadline has passed, and never more than wait_max_ms or a second. */
int clock_until_ms(int64_t deadline_ms, int wait_max_ms);
#endif
