#include "actors/client/private_worker.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/host/owner_order.h"
#include "common/host/process.h"

#define END_TIMEOUT_MS 5000
#define DRAIN_WAIT_MS 200

static pid_t start(const struct home *home, const char *id, int64_t slots, int owner_fd,
                   struct error *err)
{
    /* The worker's presence lock is taken before it starts, so that the broker never finds a run
     * whose worker seems to be dead. */
    int presence_fd = home_lock_peer(home, id, err);
    if (presence_fd < 0)
        return -1;
    g_autofree char *slot_count = g_strdup_printf("%" PRId64, slots);
    struct process_spec spec = {
        .argv = (const char *[]){"troupe-worker", home->path, id, slot_count, NULL},
        .environment = environ,
        .log_fd = home_open_log(home, err),
        .fds = (int[]){presence_fd, owner_fd},
        .fd_count = 2};
    pid_t pid = -1;
    if (spec.log_fd >= 0) {
        pid = process_start(&spec, err);
        close(spec.log_fd);
    }
    close(presence_fd);
    return pid;
}

struct private_worker *private_worker_start(const struct home *home, int64_t slots,
                                            struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        error_set_errno(err, "cannot start a worker");
        return NULL;
    }
    struct private_worker worker = {.id = id_random(), .fd = ends[0]};
    worker.pid = start(home, worker.id.text, slots, ends[1], err);
    close(ends[1]);
    if (worker.pid > 0)
        return g_memdup2(&worker, sizeof worker);
    close(ends[0]);
    return NULL;
}

static int send_order(struct private_worker *worker, struct owner_order order,
                      enum exit_policy exit_policy, struct error *err)
{
    if (TEMP_FAILURE_RETRY(send(worker->fd, &order, sizeof order, MSG_NOSIGNAL)) < 0)
        return error_set_errno(err, "the worker has gone");
    worker->exit_policy = exit_policy;
    return 0;
}

int private_worker_release(struct private_worker *worker, enum exit_policy exit_policy,
                           struct error *err)
{
    return worker ? send_order(worker, (struct owner_order){exit_policy}, exit_policy, err) : 0;
}

int private_worker_keep_run(struct private_worker *worker, struct id run, struct error *err)
{
    return send_order(worker, (struct owner_order){.kept_run = run}, EXIT_POLICY_DETACHED, err);
}

bool private_worker_has_gone(const struct private_worker *worker)
{
    return poll(&(struct pollfd){.fd = worker->fd, .events = POLLIN}, 1, 0) > 0;
}

void private_worker_end(struct private_worker *worker)
{
    if (!worker)
        return;
    /* A draining worker usually has nothing left to do. Wait a moment, so that a script finds it
     * gone. */
    if (worker->exit_policy == EXIT_POLICY_DRAINING)
        poll(&(struct pollfd){.fd = worker->fd, .events = POLLIN}, 1, DRAIN_WAIT_MS);
    if (!worker->exit_policy) {
        shutdown(worker->fd, SHUT_WR);
        if (poll(&(struct pollfd){.fd = worker->fd, .events = POLLIN}, 1, END_TIMEOUT_MS) < 1)
            kill(worker->pid, SIGKILL);
        waitpid(worker->pid, NULL, 0);
    }
    close(worker->fd);
    g_free(worker);
}
