/* clock.h - timeouts use the monotonic clock; what is stored uses the wall clock. */
#ifndef COMMON_CLOCK_H
#define COMMON_CLOCK_H
#include <stdint.h>

int64_t clock_monotonic_ms(void);
int64_t clock_wall_ms(void);

/* The time left until a monotonic deadline, as a timeout for poll: from 0 to wait_max_ms. */
int clock_until_ms(int64_t deadline_ms, int wait_max_ms);
#endif
