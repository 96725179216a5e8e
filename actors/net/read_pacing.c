#include "actors/net/read_pacing.h"

#include <glib.h>

/* With a CPU free, a thread that wakes waits for some tens of microseconds. */
#define BUSY_WAIT_NS 500000
#define PAUSE_DIVISOR 10
/* A short response is never measured, and a long one less often as it goes on. */
#define MEASURE_MS_MIN 200
#define MEASURE_MS_MAX 2000

struct cpu_queueing cpu_queueing_read(void)
{
    struct cpu_queueing queueing = {0};
    g_autofree char *text = NULL;
    if (!g_file_get_contents("/proc/thread-self/schedstat", &text, NULL, NULL))
        return queueing;
    char *at = text;
    g_ascii_strtoll(at, &at, 10); /* the time on a CPU */
    queueing.wait_ns = g_ascii_strtoll(at, &at, 10);
    queueing.times = g_ascii_strtoll(at, NULL, 10);
    return queueing;
}

int read_pacing_pause_ms(struct read_pacing *pacing, int64_t now_ms)
{
    int64_t elapsed_ms = now_ms - pacing->started_ms;
    if (now_ms - MAX(pacing->measured_ms, pacing->started_ms) >=
        CLAMP(elapsed_ms / 2, MEASURE_MS_MIN, MEASURE_MS_MAX)) {
        struct cpu_queueing before = pacing->measured;
        pacing->measured = pacing->measure();
        pacing->measured_ms = now_ms;
        pacing->is_busy = pacing->measured.wait_ns - before.wait_ns >
                          BUSY_WAIT_NS * (pacing->measured.times - before.times);
    }
    return pacing->is_busy ? (int)MIN(elapsed_ms / PAUSE_DIVISOR, READ_PAUSE_MS_MAX) : 0;
}
