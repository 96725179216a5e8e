/* jitter.c - linked into the programs by `scripts/test --jitter`. It delays threads at random
 * around their messages, so that a race which a quiet machine loses once in a thousand runs is lost
 * once in ten. Defining these functions replaces the C library's, for ZeroMQ and libcurl too. */
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_MS 1000000L
#define SHORT_DELAY_NS_MAX (30 * NS_PER_MS)
#define LONG_DELAY_NS_MAX (400 * NS_PER_MS)
/* Each of these means "one in so many". Most races need one party to be much slower than the rest,
 * so some threads are delayed far more often than others. */
#define SLOW_THREADS 4
#define DELAYED_IN_SLOW_THREAD 8
#define DELAYED_IN_OTHER_THREAD 60
#define LONG_DELAYS 40
/* Delays thin out with each such number of calls, so that a test of many messages still ends. */
#define CALLS_TO_THIN_OUT 400

static void maybe_delay(void)
{
    static _Thread_local uint64_t calls;
    int saved_errno = errno;
    uint32_t dice[3];
    uint64_t odds = gettid() % SLOW_THREADS ? DELAYED_IN_OTHER_THREAD : DELAYED_IN_SLOW_THREAD;
    odds *= 1 + calls++ / CALLS_TO_THIN_OUT;
    if (getrandom(dice, sizeof dice, 0) == sizeof dice && dice[0] % odds == 0) {
        long limit = dice[1] % LONG_DELAYS ? SHORT_DELAY_NS_MAX : LONG_DELAY_NS_MAX;
        nanosleep(&(struct timespec){.tv_nsec = dice[2] % limit}, NULL);
    }
    errno = saved_errno;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved. */
int poll(struct pollfd *fds, nfds_t count, int wait_ms)
{
    struct timespec wait = {wait_ms / 1000, wait_ms % 1000 * NS_PER_MS};
    if (wait_ms)
        maybe_delay();
    int ready = ppoll(fds, count, wait_ms < 0 ? NULL : &wait, NULL);
    if (wait_ms)
        maybe_delay();
    return ready;
}

ssize_t write(int fd, const void *data, size_t size)
{
    ssize_t written = writev(fd, &(struct iovec){(void *)data, size}, 1);
    maybe_delay();
    return written;
}

ssize_t send(int fd, const void *data, size_t size, int flags)
{
    maybe_delay();
    return sendto(fd, data, size, flags, NULL, 0);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
