#include "common/base/clock.h"

#include <glib.h>

#define SLEEP_MS_MAX 1000
/* The most that the clock advances between two readings: one sleep, and some lateness. */
#define ADVANCE_MS_MAX (SLEEP_MS_MAX + 250)

int64_t clock_monotonic_ms(void)
{
    static GMutex lock;
    static int64_t last_read_ms, paused_ms;
    g_mutex_lock(&lock);
    int64_t system_ms = g_get_monotonic_time() / 1000;
    if (last_read_ms)
        paused_ms += MAX(system_ms - last_read_ms - ADVANCE_MS_MAX, 0);
    last_read_ms = system_ms;
    int64_t now_ms = system_ms - paused_ms;
    g_mutex_unlock(&lock);
    return now_ms;
}

int64_t clock_wall_ms(void)
{
    return g_get_real_time() / 1000;
}

int clock_until_ms(int64_t deadline_ms, int wait_max_ms)
{
    int64_t left_ms = deadline_ms - clock_monotonic_ms();
    return (int)CLAMP(left_ms, 0, MIN(wait_max_ms, SLEEP_MS_MAX));
}
