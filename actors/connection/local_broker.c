#include "actors/connection/local_broker.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/host/process.h"
#include "common/host/settings.h"

/* The lock is taken here and handed over, so that of many who try at once only one starts it. */
static pid_t start(const struct home *home, int lock_fd, int ready_fd, struct error *err)
{
    int log_fd = home_open_log(home, err);
    if (log_fd < 0)
        return -1;
    g_auto(GStrv) environment = settings_environment();
    pid_t pid =
        process_start(&(struct process_spec){.argv = (const char *[]){"troupe-broker", home->path,
                                                                      "--on-demand", NULL},
                                             .environment = environment,
                                             .log_fd = log_fd,
                                             .fds = (int[]){lock_fd, ready_fd},
                                             .fd_count = 2},
                      err);
    close(log_fd);
    return pid;
}

/* A broker that dies while it starts is replaced, unless it aborted: the next would do the same. */
static int await_ready(const struct home *home, pid_t *pid, int ready_fd, struct error *err)
{
    char reason[sizeof err->text];
    ssize_t size = TEMP_FAILURE_RETRY(read(ready_fd, reason, sizeof reason));
    if (size > 0)
        return *reason ? error_set(err, "%.*s", (int)size, reason) : 0;
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(*pid, &status, 0));
    *pid = 0;
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGABRT)
        return 0;
    return error_set(err, "the broker " PROCESS_ABORTED "; see %s/" HOME_LOG, home->path);
}

int local_broker_ensure(const struct home *home, pid_t *pid, struct error *err)
{
    if (home_check(home, err) < 0)
        return -1;
    if (home_has_broker(home))
        return 0;
    /* The broker that we started has released its lock, so it is about to exit and this wait is
     * short. */
    if (*pid > 0)
        waitpid(*pid, NULL, 0);
    *pid = 0;
    /* If another process has just taken the lock, it starts the broker, and `err` must stay empty.
     */
    struct error why;
    int lock_fd = home_lock_broker(home, &why);
    if (lock_fd < 0)
        return errno == EAGAIN ? 0 : error_set(err, "%s", why.text);
    int ready[2];
    if (pipe2(ready, O_CLOEXEC) < 0) {
        error_set_errno(err, "cannot start the broker");
        close(lock_fd);
        return -1;
    }
    *pid = start(home, lock_fd, ready[1], err);
    close(lock_fd);
    close(ready[1]);
    int status = *pid < 0 ? -1 : await_ready(home, pid, ready[0], err);
    close(ready[0]);
    return status;
}
