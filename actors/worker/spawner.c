#include "actors/worker/spawner.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actors/worker/spawner_protocol.h"
#include "common/base/each.h"

#define REMEMBERED_STARTS 1024

struct spawner {
    const struct home *home;
    const char *workspace;
    int worker_lock_fd;
    exit_handler *on_exit;
    void *context;
    pid_t pid; /* 0 while none runs; the next order starts one */
    int orders_fd, exits_fd;
    GHashTable *actors; /* a set of ids */
    /* A late repeat of an order must not give a dead actor's lease to a process that knows nothing
     * of what that one did. */
    struct id started[REMEMBERED_STARTS];
    size_t starts;
};

static int launch(struct spawner *spawner, struct error *err)
{
    int orders[2] = {-1, -1};
    int exits[2] = {-1, -1};
    g_autofree char *self = g_strdup_printf("%d", getpid());
    /* Otherwise every actor would look up the libraries' symbols again, as it first calls them. */
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LD_BIND_NOW", "1", TRUE);
    /* GnuTLS is loaded for libcurl's other protocols. Whatever uses it also initialises it. */
    environment = g_environ_setenv(environment, "GNUTLS_NO_IMPLICIT_INIT", "1", TRUE);
    /* Before 2.76, GLib's own allocator would take part of a page for each size of block. */
    environment = g_environ_setenv(environment, "G_SLICE", "always-malloc", TRUE);
    pid_t pid = -1;
    if (pipe2(orders, O_CLOEXEC) < 0 || pipe2(exits, O_CLOEXEC) < 0)
        error_set_errno(err, "cannot make a pipe");
    else
        pid = process_start(
            &(struct process_spec){.argv = (const char *[]){"troupe-spawner", spawner->home->path,
                                                            self, spawner->workspace, NULL},
                                   .environment = environment,
                                   .log_fd = STDERR_FILENO,
                                   .fds = (int[]){spawner->worker_lock_fd, orders[0], exits[1]},
                                   .fd_count = 3},
            err);
    close(orders[0]);
    close(exits[1]);
    if (pid < 0) {
        close(orders[1]);
        close(exits[0]);
        return -1;
    }
    spawner->pid = pid;
    spawner->orders_fd = orders[1];
    spawner->exits_fd = exits[0];
    fcntl(spawner->orders_fd, F_SETFL, O_NONBLOCK);
    fcntl(spawner->exits_fd, F_SETFL, O_NONBLOCK);
    return 0;
}

/* Returns its wait status. */
static int shut_down(struct spawner *spawner)
{
    int status = 0;
    if (!spawner->pid)
        return status;
    close(spawner->orders_fd);
    close(spawner->exits_fd);
    /* Only if it has stopped: SIGCONT also cancels the stop that a tracer is waiting for, such as
     * the leak checker's at exit. */
    while (waitpid(spawner->pid, &status, WUNTRACED) > 0 && WIFSTOPPED(status))
        kill(spawner->pid, SIGCONT);
    spawner->pid = 0;
    return status;
}

struct spawner *spawner_create(const struct home *home, const char *workspace, int worker_lock_fd,
                               exit_handler *on_exit, void *context)
{
    struct spawner *spawner = g_new(struct spawner, 1);
    *spawner = (struct spawner){
        home,    workspace, worker_lock_fd,
        on_exit, context,   .actors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    /* Start it now, so that the first actor need not wait. If this fails, the first order tries
     * again and reports why. */
    struct error err;
    launch(spawner, &err);
    return spawner;
}

void spawner_destroy(struct spawner *spawner)
{
    if (!spawner)
        return;
    shut_down(spawner);
    g_hash_table_unref(spawner->actors);
    g_free(spawner);
}

static bool send_order(const struct spawner *spawner, const char *actor, const char *copy,
                       bool kill)
{
    struct spawner_order order = {.kill = kill};
    g_strlcpy(order.copy.text, copy ? copy : "", sizeof order.copy.text);
    g_strlcpy(order.actor.text, actor, sizeof order.actor.text);
    return write(spawner->orders_fd, &order, sizeof order) == sizeof order;
}

void spawner_start_actor(struct spawner *spawner, const char *actor, const char *copy)
{
    struct error err;
    if (g_hash_table_contains(spawner->actors, actor))
        return;
    for (size_t i = 0; i < MIN(spawner->starts, REMEMBERED_STARTS); i++)
        if (g_str_equal(spawner->started[i].text, actor))
            return;
    if (!spawner->pid && launch(spawner, &err) < 0) {
        error_set(&err, "could not be started: %s", err.text);
        spawner->on_exit(spawner->context, actor, err.text);
    } else if (send_order(spawner, actor, copy, false)) {
        g_hash_table_add(spawner->actors, g_strdup(actor));
        g_strlcpy(spawner->started[spawner->starts++ % REMEMBERED_STARTS].text, actor,
                  sizeof(struct id));
    }
}

void spawner_kill_actor(struct spawner *spawner, const char *actor)
{
    if (g_hash_table_contains(spawner->actors, actor))
        send_order(spawner, actor, NULL, true);
    else
        spawner->on_exit(spawner->context, actor, "had gone already");
}

size_t spawner_actor_count(const struct spawner *spawner)
{
    return g_hash_table_size(spawner->actors);
}

void spawner_kill_all(struct spawner *spawner, const char *cause)
{
    shut_down(spawner);
    EACH_VALUE (const char, actor, spawner->actors)
        spawner->on_exit(spawner->context, actor, cause);
    g_hash_table_remove_all(spawner->actors);
}

int spawner_fd(const struct spawner *spawner)
{
    return spawner->pid ? spawner->exits_fd : -1;
}

static char *describe_exit(const struct actor_exit *exit)
{
    if (exit->fork_errno)
        return g_strconcat("could not be started: ", strerror(exit->fork_errno), NULL);
    if (exit->wait_status == W_EXITCODE(ACTOR_EXIT_NO_ROOM, 0))
        return g_strdup("could not be started: too many processes or open files");
    if (WIFSIGNALED(exit->wait_status) && WTERMSIG(exit->wait_status) == SIGABRT)
        return g_strdup(PROCESS_ABORTED "; see its worker's log");
    return process_describe_end(exit->wait_status);
}

void spawner_collect(struct spawner *spawner)
{
    struct actor_exit exit;
    ssize_t size;
    while ((size = read(spawner_fd(spawner), &exit, sizeof exit)) == sizeof exit) {
        g_autofree char *cause = describe_exit(&exit);
        g_hash_table_remove(spawner->actors, exit.actor.text);
        spawner->on_exit(spawner->context, exit.actor.text, cause);
    }
    if (size == 0) {
        g_autofree char *end = process_describe_end(shut_down(spawner));
        g_autofree char *cause = g_strconcat("ended with its spawner, which ", end, NULL);
        spawner_kill_all(spawner, cause);
    }
}
