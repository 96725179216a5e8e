/* guardian_main.c - runs one command, and sees to it that none of its descendants outlives it or
 * the caller. guardian.h has the protocol.
 *
 *     caller - outer guardian - inner guardian - command (in a session of its own)
 *
 * Both guardians are subreapers, so an orphan becomes their child wherever it hides. There are two
 * because a command can kill its parent: whichever is left does the sweeping. One that hunts down
 * both takes itself with them, but only a sandbox would then catch its descendants. */
#include "actors/runtime/child/guardian.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void report(enum guardian_event event, int code)
{
    struct guardian_report message = {event, code};
    send(GUARDIAN_CONTROL_FD, &message, sizeof message, MSG_NOSIGNAL);
}

static _Noreturn void fail(enum guardian_event event)
{
    report(event, errno);
    _exit(EXIT_FAILURE);
}

/* Returns the kernel's list of our children. Naming the task by its id fails if /proc belongs to
 * another PID namespace, whose numbers would be those of strangers. */
static int become_reaper(void)
{
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        fail(GUARDIAN_NO_SETUP);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/children", getpid());
    int children_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (children_fd < 0)
        fail(GUARDIAN_NO_PROC);
    return children_fd;
}

/* The list may be longer than the buffer: the next round gets the rest. */
static void kill_children(int children_fd)
{
    char list[4096];
    ssize_t size = pread(children_fd, list, sizeof list - 1, 0);
    list[size > 0 ? size : 0] = '\0';
    for (char *at = list;;) {
        pid_t pid = (pid_t)strtol(at, &at, 10);
        if (*at != ' ' || pid <= 0)
            return;
        /* A group dies all at once, so it cannot stay ahead of us by forking. */
        pid_t group = getpgid(pid);
        if (group > 1 && group != getpgrp())
            kill(-group, SIGKILL);
        kill(pid, SIGKILL);
    }
}

/* Kills every descendant. As each dies, its own children become ours and are killed in the next
 * round. */
static void sweep(int children_fd)
{
    for (;;) {
        pid_t reaped = waitpid(-1, NULL, WNOHANG | __WALL);
        if (reaped < 0)
            return;
        if (reaped == 0) {
            kill_children(children_fd);
            waitpid(-1, NULL, __WALL);
        }
    }
}

/* The pipes must close when the command closes them, and a `pkill -f` meant for the command must
 * not match its guardians. */
static void detach_from_command(char **arguments)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    for (; *arguments; arguments++)
        memset(*arguments, 0, strlen(*arguments));
}

static _Noreturn void become_command(pid_t parent, const char *directory, char **command)
{
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        fail(GUARDIAN_NO_SETUP);
    if (chdir(directory) < 0)
        fail(GUARDIAN_NO_DIRECTORY);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(command[0], command);
    if (errno == ENOENT && strchr(command[0], '/') && access(command[0], F_OK) == 0)
        fail(GUARDIAN_NO_INTERPRETER);
    fail(GUARDIAN_NO_PROGRAM);
}

/* Orphans are reaped as they end, so that a long-lived command piles up no zombies. */
static bool reap_until(pid_t command, int *status)
{
    for (pid_t reaped; (reaped = waitpid(-1, status, WNOHANG | __WALL)) > 0;)
        if (reaped == command)
            return true;
    return false;
}

static void obey(enum guardian_order order, pid_t command)
{
    if (order == GUARDIAN_CLOSE_INPUT)
        close(GUARDIAN_INPUT_FD);
    else if (kill(-command, SIGTERM) < 0) /* just after the fork there is no group yet */
        kill(command, SIGTERM);
}

/* Returns the command's wait status. */
static int watch(pid_t command, int deaths_fd)
{
    int status = 0;
    while (!reap_until(command, &status)) {
        struct pollfd fds[] = {{GUARDIAN_CONTROL_FD, POLLIN}, {deaths_fd, POLLIN}};
        struct signalfd_siginfo death;
        char order = 0;
        if (poll(fds, 2, -1) < 0 || (fds[0].revents && read(GUARDIAN_CONTROL_FD, &order, 1) != 1) ||
            (fds[1].revents && read(deaths_fd, &death, sizeof death) < 0))
            return W_EXITCODE(0, SIGKILL);
        if (fds[0].revents)
            obey(order, command);
    }
    return status;
}

static _Noreturn void be_inner(char **arguments)
{
    int children_fd = become_reaper();
    sigset_t deaths;
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    int deaths_fd = signalfd(-1, &deaths, SFD_CLOEXEC);
    if (deaths_fd < 0)
        fail(GUARDIAN_NO_SETUP);
    pid_t self = getpid();
    pid_t command = fork();
    if (command < 0)
        fail(GUARDIAN_NO_SETUP);
    if (command == 0)
        become_command(self, arguments[0], arguments + 1);
    detach_from_command(arguments);
    int status = watch(command, deaths_fd);
    sweep(children_fd);
    report(GUARDIAN_ENDED, status);
    _exit(EXIT_SUCCESS);
}

static bool caller_has_hung_up(void)
{
    return poll(&(struct pollfd){GUARDIAN_CONTROL_FD, POLLRDHUP}, 1, 0) > 0;
}

/* A stopped guardian guards nothing, so the inner one is continued whenever it stops. The command
 * is not killed for that, since someone may only be pausing all of troupe. But a command that keeps
 * stopping its parent must still end once the caller wants it to. */
static void await_inner(pid_t inner)
{
    for (int status;
         waitpid(inner, &status, WUNTRACED) > 0 && WIFSTOPPED(status) && !caller_has_hung_up();)
        kill(inner, SIGCONT);
}

int main(int argc, char **argv)
{
    if (argc < 3 || fcntl(GUARDIAN_CONTROL_FD, F_SETFD, FD_CLOEXEC) < 0) {
        fputs("troupe-guardian is started by troupe, not by hand\n", stderr);
        return 2;
    }
    fcntl(GUARDIAN_INPUT_FD, F_SETFD, FD_CLOEXEC);
    fcntl(GUARDIAN_KEEP_FD, F_SETFD, FD_CLOEXEC);
    /* Otherwise the command could open the kept descriptor through /proc. */
    prctl(PR_SET_DUMPABLE, 0);
    int children_fd = become_reaper();
    pid_t inner = fork();
    if (inner < 0)
        fail(GUARDIAN_NO_SETUP);
    if (inner == 0)
        be_inner(argv + 1);
    close(GUARDIAN_INPUT_FD);
    detach_from_command(argv + 1);
    await_inner(inner);
    sweep(children_fd);
    _exit(EXIT_SUCCESS);
}
