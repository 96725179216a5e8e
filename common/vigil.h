/* vigil.h - lets a process keep an eye on its mailbox while it waits for something else.
 *
 * Every function that can block for long takes a vigil. It calls attend before each sleep, sleeps
 * no longer than attend allows, wakes when fd is readable, and gives up when attend says so. */
#ifndef COMMON_VIGIL_H
#define COMMON_VIGIL_H
#include <stdbool.h>

struct vigil {
    int fd; /* or -1 */
    /* May lower *wait_ms, which is never negative. False when the wait must be abandoned. */
    bool (*attend)(void *context, int *wait_ms);
    void *context;
};

/* A NULL vigil never objects. */
static inline bool vigil_attend(const struct vigil *vigil, int *wait_ms)
{
    return !vigil || vigil->attend(vigil->context, wait_ms);
}

static inline int vigil_fd(const struct vigil *vigil)
{
    return vigil ? vigil->fd : -1;
}
#endif
