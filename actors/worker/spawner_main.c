/* troupe-spawner - forks a worker's actors. It has the libraries loaded, but never opens a socket
 * or starts a thread, so forking it is safe, and several times quicker than exec.
 *
 * usage: troupe-spawner HOME WORKER_PID [WORKSPACE], with the descriptors of spawner_protocol.h. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actors/net/http.h"
#include "actors/runtime/child/shared_keys.h"
#include "actors/worker/actor.h"
#include "actors/worker/copies.h"
#include "actors/worker/spawner_protocol.h"
#include "common/transport/context.h"

/* glibc's sizes of block, and the cache of freed ones that mallinfo2 does not count. */
#define MALLOC_STEP_BYTES 16
#define CACHED_BLOCK_BYTES_MAX 1024
#define CACHED_BLOCKS_OF_A_SIZE 7

struct child {
    pid_t pid;
    struct id actor;
    struct held_copy *copy; /* or NULL */
    struct child *next;
};

struct spawner {
    const struct uplink *uplink;
    struct host host;
    int signal_fd;
    /* Not a hash table: each page that is written after a fork is copied, and the actor keeps the
     * old one. */
    struct child *children;
    GHashTable *copies;
};

static void die_with(pid_t parent)
{
    /* The signal is not sent for a parent that has died already. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
}

static void report(struct actor_exit exit)
{
    if (write(SPAWNER_EXITS_FD, &exit, sizeof exit) < 0 && errno != EPIPE)
        log_line("cannot report an actor's exit: %s", strerror(errno));
}

/* The libraries' exit handlers would only free memory, and in an actor copy its pages first. */
static G_NORETURN void leave(int status)
{
#ifdef __SANITIZE_ADDRESS__
    exit(status); /* which checks for leaks */
#else
    _exit(status);
#endif
}

static G_NORETURN void become_actor(const struct spawner *spawner, pid_t parent, const char *id,
                                    const struct held_copy *copy, int copy_errno)
{
    struct host host = spawner->host;
    host.copy_namespace_errno = copy ? copy_namespace_enter(&copy->namespace) : copy_errno;
    host.is_in_copy_namespace = copy && !host.copy_namespace_errno;
    /* Otherwise this actor would keep every other copy in being. */
    g_hash_table_remove_all(spawner->copies);
    die_with(parent);
    prctl(PR_SET_NAME, "troupe-actor");
    close(SPAWNER_ORDERS_FD);
    close(SPAWNER_EXITS_FD);
    close(spawner->signal_fd);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    leave(actor_main(spawner->uplink, &host, id));
}

static void start_actor(struct spawner *spawner, struct id actor, const char *copy_name)
{
    struct held_copy *copy =
        *copy_name ? copies_join(spawner->copies, copy_name, spawner->host.state_directory) : NULL;
    int copy_errno = *copy_name && !copy ? errno : 0;
    pid_t self = getpid();
    pid_t pid = fork();
    if (pid == 0)
        become_actor(spawner, self, actor.text, copy, copy_errno);
    if (pid < 0) {
        report((struct actor_exit){.actor = actor, .fork_errno = errno});
        copies_leave(copy);
        return;
    }
    struct child *child = g_new(struct child, 1);
    *child = (struct child){pid, actor, copy, spawner->children};
    spawner->children = child;
}

/* With a NULL id, all of them. */
static void kill_actor(const struct spawner *spawner, const char *id)
{
    for (const struct child *child = spawner->children; child; child = child->next)
        if (!id || strcmp(child->actor.text, id) == 0)
            kill(child->pid, SIGKILL);
}

/* NULL for a process that is not an actor. Caller frees. */
static struct child *take_child(struct spawner *spawner, pid_t pid)
{
    struct child **link = &spawner->children;
    while (*link && (*link)->pid != pid)
        link = &(*link)->next;
    struct child *child = *link;
    if (child)
        *link = child->next;
    return child;
}

static void reap(struct spawner *spawner)
{
    while (process_next_signal(spawner->signal_fd))
        continue;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        g_autofree struct child *child = take_child(spawner, pid);
        if (!child)
            continue;
        report((struct actor_exit){.actor = child->actor, .wait_status = status});
        copies_leave(child->copy);
    }
}

static void take_for_good(size_t bytes)
{
    static void *volatile taken; /* a list, so that a leak checker can reach them */
    void **block = g_malloc(bytes);
    *block = taken;
    taken = block;
}

/* Starting the libraries leaves free blocks all over the heap. An actor that was given those would
 * copy each page that has one, so they are used up here, and its own blocks lie together. */
static void fill_heap_holes(void)
{
    for (size_t bytes = MALLOC_STEP_BYTES; bytes <= CACHED_BLOCK_BYTES_MAX;
         bytes += MALLOC_STEP_BYTES)
        for (int i = 0; i < CACHED_BLOCKS_OF_A_SIZE; i++)
            take_for_good(bytes);
    struct mallinfo2 heap = mallinfo2();
    for (size_t left = (heap.fordblks - heap.keepcost) / (2 * MALLOC_STEP_BYTES); left > 0; left--)
        take_for_good(sizeof(void *));
}

static void serve(struct spawner *spawner)
{
    for (;;) {
        struct pollfd fds[] = {{SPAWNER_ORDERS_FD, POLLIN}, {spawner->signal_fd, POLLIN}};
        poll(fds, G_N_ELEMENTS(fds), copies_expire(spawner->copies));
        if (fds[1].revents)
            reap(spawner);
        if (!fds[0].revents)
            continue;
        struct spawner_order order;
        if (read(SPAWNER_ORDERS_FD, &order, sizeof order) != sizeof order)
            return;
        if (order.kill)
            kill_actor(spawner, order.actor.text);
        else
            start_actor(spawner, order.actor, order.copy.text);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 4) {
        fputs("troupe-spawner is started by troupe-worker\n", stderr);
        return 2;
    }
    process_prepare();
    die_with((pid_t)strtol(argv[2], NULL, 10));
    /* The guardians of a dead actor come here, so that this process ends after all of them. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    fcntl(SPAWNER_WORKER_LOCK_FD, F_SETFD, FD_CLOEXEC);

    struct error err;
    g_autoptr(Uplink) uplink = uplink_open(argv[1], &err);
    if (!uplink || http_global_init(&err) < 0 || shared_keys_create(&err) < 0) {
        log_line("%s", err.text);
        return EXIT_FAILURE;
    }
    transport_preload();
    /* ZeroMQ's two threads would each map a heap of their own. */
    mallopt(M_ARENA_MAX, 1);
    g_autofree char *guardian = process_sibling("troupe-guardian");
    g_autoptr(GHashTable) copies = copies_create();
    struct spawner spawner = {
        uplink,
        {uplink->home->path, guardian, SPAWNER_WORKER_LOCK_FD, argv[3], uplink->key_path},
        process_catch_signals((int[]){SIGCHLD, 0}),
        .copies = copies};
    fill_heap_holes();
    serve(&spawner);
    kill_actor(&spawner, NULL);
    for (pid_t pid; (pid = wait(NULL)) > 0;)
        g_free(take_child(&spawner, pid));
    leave(EXIT_SUCCESS);
}
