/* wait_hook.h - lets a process keep reading the broker's messages while it waits for something
 * else.
 *
 * Every function that can block for long takes a wait hook. It calls `poll` before each sleep,
 * sleeps no longer than `poll` allows, wakes when `fd` is readable, and gives up when `poll`
 * returns false. */
#ifndef COMMON_BASE_WAIT_HOOK_H
#define COMMON_BASE_WAIT_HOOK_H
#include <stdbool.h>

struct wait_hook {
    int fd; /* or -1 */
    /* May lower *wait_ms, which is never negative. False when the wait must be abandoned. */
    bool (*poll)(void *context, int *wait_ms);
    void *context;
};

/* With a NULL hook, the wait always goes on. */
static inline bool wait_hook_poll(const struct wait_hook *wait_hook, int *wait_ms)
{
    return !wait_hook || wait_hook->poll(wait_hook->context, wait_ms);
}

static inline int wait_hook_fd(const struct wait_hook *wait_hook)
{
    return wait_hook ? wait_hook->fd : -1;
}
#endif
