/* launcher_main.c - troupe-sandbox: starts bubblewrap, and ends the sandbox if it passes a limit.
 *
 * It watches from outside, where the command cannot reach it. The kernel's own limits are not
 * enough: RLIMIT_NPROC does not bind root, RLIMIT_AS breaks runtimes that reserve address space,
 * and few users may create a cgroup. */
#include "actors/tools/sandbox/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actors/tools/sandbox/process_usage.h"
#include "actors/tools/sandbox/turn_tmp.h"

#define WATCH_MS_MIN 50
#define WATCH_MS_MAX 500
/* The pause is this many times as long as the measurement before it. */
#define WATCH_PAUSE_FACTOR 10
#define PRIORITY_HIGHEST (-20)
#define EXIT_SIGNALLED 128

struct limits {
    int64_t processes, memory_bytes, file_bytes, tmp_bytes;
    const char *tmp_folder;
};

static _Noreturn void die_unstarted(void)
{
    raise(LAUNCHER_NOT_STARTED_SIGNAL);
    _exit(EXIT_FAILURE);
}

static _Noreturn void fail(const char *what)
{
    fprintf(stderr, "%s: %s\n", what, strerror(errno));
    die_unstarted();
}

/* It starts with only the standard descriptors, so each open takes the next number. */
static char **open_descriptors(char **arguments)
{
    closefrom(LAUNCHER_STATUS_FD);
    for (int fd = LAUNCHER_STATUS_FD; fd <= LAUNCHER_EMPTY_FD; fd++)
        if (open("/dev/null", O_RDONLY) != fd)
            fail("/dev/null");
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        if (open(*arguments, O_RDONLY | O_NOFOLLOW) < 0 || unlink(*arguments) < 0)
            fail(*arguments);
    return *arguments ? arguments + 1 : arguments;
}

static pid_t start(char **command, int *status_fd, int *unblock_fd)
{
    int status[2], block[2];
    if (pipe2(status, O_CLOEXEC) < 0 || pipe2(block, O_CLOEXEC) < 0 ||
        dup2(status[1], LAUNCHER_STATUS_FD) < 0 || dup2(block[0], LAUNCHER_BLOCK_FD) < 0)
        fail("a pipe to bubblewrap");
    pid_t pid = fork();
    if (pid < 0)
        fail("a process for bubblewrap");
    if (pid == 0) {
        execv(command[0], command);
        fail(command[0]);
    }
    /* The command's input must close when the command closes it. */
    close(STDIN_FILENO);
    close(LAUNCHER_STATUS_FD);
    close(status[1]);
    *status_fd = status[0];
    *unblock_fd = block[1];
    return pid;
}

/* False at the end. */
static bool read_status(int fd, GString *status)
{
    char bytes[1024];
    ssize_t size = TEMP_FAILURE_RETRY(read(fd, bytes, sizeof bytes));
    g_string_append_len(status, bytes, MAX(size, 0));
    return size > 0;
}

/* The first process in the sandbox, of which all others descend. 0 if bubblewrap failed first. */
static pid_t read_sandbox_pid(int fd, GString *status)
{
    static const char label[] = "\"child-pid\":";
    while (!strchr(status->str, '}') && read_status(fd, status))
        continue;
    const char *at = strstr(status->str, label);
    return at ? (pid_t)strtol(at + strlen(label), NULL, 10) : 0;
}

/* A limit that the user has already set lower stays. ESRCH means that bubblewrap has failed. */
static int lower_limit(pid_t pid, int resource, rlim_t most)
{
    struct rlimit limit;
    if (prlimit(pid, resource, NULL, &limit) < 0)
        return errno == ESRCH ? 0 : -1;
    limit = (struct rlimit){MIN(limit.rlim_cur, most), MIN(limit.rlim_max, most)};
    return prlimit(pid, resource, &limit, NULL) < 0 && errno != ESRCH ? -1 : 0;
}

/* A command that forks fast could starve the watch. So an ordinary user's is also refused more
 * processes at twice the limit, and root's watch runs before all else. Until Linux 5.14 the kernel
 * counted the user's processes outside the sandbox too, which makes its limit useless here. */
static int set_kernel_limits(pid_t sandbox, const struct limits *limits)
{
    struct utsname system;
    setpriority(PRIO_PROCESS, 0, PRIORITY_HIGHEST);
    if (uname(&system) == 0 && strverscmp(system.release, "5.14") >= 0 &&
        lower_limit(sandbox, RLIMIT_NPROC, 2 * (rlim_t)limits->processes + 2) < 0)
        return -1;
    return lower_limit(sandbox, RLIMIT_FSIZE, (rlim_t)limits->file_bytes);
}

/* Says which limit is passed, or returns NULL. */
static char *check(pid_t sandbox, const struct limits *limits)
{
    struct process_usage usage = process_usage_measure(sandbox, limits->processes, false);
    if (usage.tasks <= limits->processes && usage.memory_bytes > limits->memory_bytes)
        usage = process_usage_measure(sandbox, limits->processes, true);
    if (usage.tasks > limits->processes)
        return g_strdup_printf("ran more than %jd processes and threads (sandbox.max_processes)",
                               (intmax_t)limits->processes);
    if (usage.memory_bytes > limits->memory_bytes)
        return g_strdup_printf("used more than %jd MiB of memory (sandbox.max_memory_mb)",
                               (intmax_t)limits->memory_bytes >> 20);
    if (*limits->tmp_folder && turn_tmp_bytes(limits->tmp_folder) > limits->tmp_bytes)
        return g_strdup("filled /tmp (sandbox.max_tmp_mb)");
    return NULL;
}

/* Returns NULL when bubblewrap ends, or else the limit that was passed. */
static char *watch(pid_t sandbox, const struct limits *limits, int status_fd, GString *status)
{
    for (int pause_ms = WATCH_MS_MIN;;) {
        if (poll(&(struct pollfd){status_fd, POLLIN}, 1, pause_ms) > 0) {
            if (!read_status(status_fd, status))
                return NULL;
            continue;
        }
        int64_t start_us = g_get_monotonic_time();
        char *passed = check(sandbox, limits);
        if (passed)
            return passed;
        int64_t took_ms = (g_get_monotonic_time() - start_us) / 1000;
        pause_ms = (int)CLAMP(took_ms * WATCH_PAUSE_FACTOR, WATCH_MS_MIN, WATCH_MS_MAX);
    }
}

/* When the first process of a PID namespace dies, the kernel kills all the others. */
static char *supervise(pid_t sandbox, const struct limits *limits, int status_fd, int unblock_fd,
                       GString *status)
{
    if (set_kernel_limits(sandbox, limits) < 0) {
        kill(sandbox, SIGKILL);
        fail("the limits of the sandbox");
    }
    close(unblock_fd);
    char *passed = watch(sandbox, limits, status_fd, status);
    if (passed)
        kill(sandbox, SIGKILL);
    return passed;
}

int main(int argc, char **argv)
{
    char **command = argc > 7 ? open_descriptors(argv + 6) : NULL;
    if (!command || !*command) {
        fputs(LAUNCHER_PROGRAM " is started by troupe, not by hand\n", stderr);
        return 2;
    }
    struct limits limits = {strtoll(argv[1], NULL, 10), strtoll(argv[2], NULL, 10),
                            strtoll(argv[3], NULL, 10), strtoll(argv[4], NULL, 10), argv[5]};
    int status_fd, unblock_fd, ending = 0;
    pid_t bubblewrap = start(command, &status_fd, &unblock_fd);
    GString *status = g_string_new(NULL);
    pid_t sandbox = read_sandbox_pid(status_fd, status);
    char *passed = sandbox ? supervise(sandbox, &limits, status_fd, unblock_fd, status) : NULL;
    TEMP_FAILURE_RETRY(waitpid(bubblewrap, &ending, 0));
    if (passed)
        fprintf(stderr, "\nThe sandbox was stopped, because it %s.\n", passed);
    if (WIFSIGNALED(ending) && WTERMSIG(ending) != LAUNCHER_NOT_STARTED_SIGNAL)
        _exit(EXIT_SIGNALLED + WTERMSIG(ending));
    /* bubblewrap reports an exit code only for a command that it started. */
    if (!passed && !strstr(status->str, "exit-code"))
        die_unstarted();
    _exit(WEXITSTATUS(ending));
}
