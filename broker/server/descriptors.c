#include "broker/server/descriptors.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"

#define FILES_MIN 64
/* For the journal, the locks and ZeroMQ itself. */
#define OWN_FDS 24
/* Of the rest, actors may not take this share, which is for clients and workers. */
#define CLIENTS_SHARE 4
/* No connection may take these: the journal opens files as it goes. */
#define RESERVED_FDS 4
#define COMPLAINT_INTERVAL_MS 60000

static rlim_t files_max;

int descriptors_claim(size_t *actors_max, struct error *err)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files_max = files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    if (files_max < FILES_MIN)
        return error_set(err, "the broker needs %d open files, and `ulimit -Hn` allows %ju",
                         FILES_MIN, (uintmax_t)files_max);
    size_t for_peers = files_max - OWN_FDS;
    *actors_max = for_peers - for_peers / CLIENTS_SHARE;
    return 0;
}

static void complain(void)
{
    static int64_t next_ms;
    int64_t now_ms = clock_monotonic_ms();
    if (now_ms < next_ms)
        return;
    next_ms = now_ms + COMPLAINT_INTERVAL_MS;
    log_line("turning connections away until others close: the limit on open files is %ju, and "
             "`ulimit -Hn` sets it",
             (uintmax_t)files_max);
}

/* ZeroMQ aborts if accepting on an ipc socket fails with EMFILE, and has no limit on peers. So this
 * takes the place of libc's function, on ZeroMQ's thread. A peer that is turned away reconnects. */
int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *restrict addr_len, int flags)
{
    int accepted = (int)syscall(SYS_accept4, fd, addr, addr_len, flags);
    /* The lowest free number is given out, so a high one means that all below it are in use. */
    if (accepted < 0 ? errno != EMFILE : (rlim_t)accepted + RESERVED_FDS < files_max)
        return accepted;
    if (accepted >= 0)
        close(accepted);
    complain();
    errno = ECONNABORTED;
    return -1;
}
