/* read_pacing.h - how long to leave a stream unread, so that one read takes several tokens.
 *
 * Actors that wake for every token use all the CPU that they can get. The broker and the spawner
 * are single threads, which then get no more than any one of them. So an actor that has had to
 * queue for a CPU reads less often. On a host with CPU to spare it never pauses. */
#ifndef ACTORS_NET_READ_PACING_H
#define ACTORS_NET_READ_PACING_H
#include <stdbool.h>
#include <stdint.h>

#define READ_PAUSE_MS_MAX 250

/* Totals for this thread. */
struct cpu_queueing {
    int64_t wait_ns, times;
};
/* From the kernel. Zero if it keeps no such figures. */
struct cpu_queueing cpu_queueing_read(void);

/* For one response. The caller sets the first two fields. */
struct read_pacing {
    struct cpu_queueing (*measure)(void);
    int64_t started_ms; /* when the response began */
    int64_t measured_ms;
    struct cpu_queueing measured;
    bool is_busy;
};

/* The pause after a read. It is at most a tenth of the time that the response has taken so far. */
int read_pacing_pause_ms(struct read_pacing *pacing, int64_t now_ms);
#endif
