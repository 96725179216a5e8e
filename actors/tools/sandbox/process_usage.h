/* process_usage.h - measures what a process and all of its descendants use, from /proc. */
#ifndef ACTORS_TOOLS_SANDBOX_PROCESS_USAGE_H
#define ACTORS_TOOLS_SANDBOX_PROCESS_USAGE_H
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_usage {
    int64_t tasks;        /* processes and threads */
    int64_t memory_bytes; /* what the kernel cannot drop: cached files do not count */
};

/* The root itself is not counted. Stops early once there are more than `tasks_max`. A page that
 * processes share counts for each of them, unless `exact`, which is much slower. */
struct process_usage process_usage_measure(pid_t root, int64_t tasks_max, bool exact);
#endif
