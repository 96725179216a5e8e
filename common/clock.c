#include "common/clock.h"

#include <glib.h>

int64_t clock_monotonic_ms(void)
{
    return g_get_monotonic_time() / 1000;
}

int64_t clock_wall_ms(void)
{
    return g_get_real_time() / 1000;
}

int clock_until_ms(int64_t deadline_ms, int wait_max_ms)
{
    int64_t left_ms = deadline_ms - clock_monotonic_ms();
    return (int)CLAMP(left_ms, 0, wait_max_ms);
}
