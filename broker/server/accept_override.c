#include "broker/server/accept_override.h"

#include <errno.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/error.h"

/* No connection may take these: the journal opens files as it goes. */
#define RESERVED_FDS 4
#define LOG_INTERVAL_MS 60000

static rlim_t files_max;

void accept_override_set_limit(rlim_t limit)
{
    files_max = limit;
}

static void log_refusal(void)
{
    static int64_t next_ms;
    int64_t now_ms = g_get_monotonic_time() / 1000;
    if (now_ms < next_ms)
        return;
    next_ms = now_ms + LOG_INTERVAL_MS;
    log_line("turning connections away until others close: the limit on open files is %ju, and "
             "`ulimit -Hn` sets it",
             (uintmax_t)files_max);
}

/* Runs on ZeroMQ's I/O thread. */
int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *restrict addr_len, int flags)
{
    int accepted = (int)syscall(SYS_accept4, fd, addr, addr_len, flags);
    /* The lowest free number is given out, so a high one means that all below it are in use. */
    if (accepted < 0 ? errno != EMFILE : (rlim_t)accepted + RESERVED_FDS < files_max)
        return accepted;
    if (accepted >= 0)
        close(accepted);
    log_refusal();
    errno = ECONNABORTED;
    return -1;
}
