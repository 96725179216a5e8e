/* child.c - starting a guardian, and stopping it. */
#include "actors/runtime/child/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actors/runtime/child/guardian.h"
#include "common/base/clock.h"
#include "common/base/limits.h"

#define READ_BYTES (64 * KIB)
/* Enough to empty the largest pipe that a program can ask for, which is 1 MiB. */
#define LAST_READS_MAX 16

struct child {
    struct child_fds fds;
    pid_t guardian;
    char *program, *directory;
};

static void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void child_destroy(struct child *child)
{
    close_fd(&child->fds.input);
    close_fd(&child->fds.output);
    close_fd(&child->fds.errors);
    close_fd(&child->fds.end);
    g_free(child->program);
    g_free(child->directory);
    g_free(child);
}

static bool is_passed_on(const char *name, struct texts wanted)
{
    static const char *const always[] = {
        "PATH", "HOME", "LANG", "LANGUAGE", "TZ", "GIT_DISCOVERY_ACROSS_FILESYSTEM", NULL};
    EACH (item, wanted)
        if (strcmp(*item, name) == 0)
            return true;
    return g_strv_contains(always, name) || g_str_has_prefix(name, "LC_");
}

/* The strings are borrowed, here and in guardian_arguments. */
static char **guardian_environment(struct texts wanted)
{
    GPtrArray *entries = g_ptr_array_new();
    for (char **entry = environ; entry && *entry; entry++) {
        g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));
        if (is_passed_on(name, wanted))
            g_ptr_array_add(entries, *entry);
    }
    g_ptr_array_add(entries, NULL);
    return (char **)g_ptr_array_free(entries, FALSE);
}

static char **guardian_arguments(const struct child_spec *spec, const char *directory)
{
    const char **arguments = g_new0(const char *, spec->argv.count + 3);
    arguments[0] = spec->guardian;
    arguments[1] = directory;
    memcpy(arguments + 2, spec->argv.items, spec->argv.count * sizeof *arguments);
    return (char **)arguments;
}

/* Duplicates a descriptor to above all those that the guardian will get, so that moving one to its
 * final number cannot overwrite another. */
static int stage(int fd, int *staged)
{
    *staged = fcntl(fd, F_DUPFD_CLOEXEC, GUARDIAN_FD_COUNT);
    return *staged < 0 ? -1 : 0;
}

static int open_channel(int number, int *ours, int *staged)
{
    int ends[2];
    if (number == GUARDIAN_CONTROL_FD ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
                                      : pipe2(ends, O_CLOEXEC))
        return -1;
    int we_write = number == STDIN_FILENO;
    *ours = ends[we_write];
    int result = stage(ends[!we_write], &staged[number]);
    close(ends[!we_write]);
    return result < 0 ? -1 : fcntl(*ours, F_SETFL, O_NONBLOCK);
}

static int open_channels(struct child_fds *fds, bool merge_errors, int keep_fd, int *staged)
{
    if (keep_fd >= 0 && stage(keep_fd, &staged[GUARDIAN_KEEP_FD]) < 0)
        return -1;
    if (open_channel(STDIN_FILENO, &fds->input, staged) < 0 ||
        stage(fds->input, &staged[GUARDIAN_INPUT_FD]) < 0 ||
        open_channel(STDOUT_FILENO, &fds->output, staged) < 0 ||
        open_channel(GUARDIAN_CONTROL_FD, &fds->end, staged) < 0)
        return -1;
    return merge_errors ? stage(staged[STDOUT_FILENO], &staged[STDERR_FILENO])
                        : open_channel(STDERR_FILENO, &fds->errors, staged);
}

static int spawn_guardian(struct child *child, const struct child_spec *spec, const int *staged)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int failure = 0;
    int fd = 0;
    for (; fd < GUARDIAN_FD_COUNT && staged[fd] >= 0 && !failure; fd++)
        failure = posix_spawn_file_actions_adddup2(&actions, staged[fd], fd);
    /* Not every library opens its descriptors with O_CLOEXEC. */
    if (!failure)
        failure = posix_spawn_file_actions_addclosefrom_np(&actions, fd);

    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    g_autofree char **arguments = guardian_arguments(spec, child->directory);
    g_autofree char **environment = guardian_environment(spec->env);
    if (!failure)
        failure = posix_spawn(&child->guardian, spec->guardian, &actions, &attributes, arguments,
                              environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure ? -1 : 0;
}

struct child *child_start(const struct child_spec *spec, bool merge_errors, struct error *err)
{
    if (spec->argv.count == 0) {
        error_set(err, "the command is empty");
        return NULL;
    }
    struct child *child = g_new0(struct child, 1);
    child->fds = (struct child_fds){-1, -1, -1, -1};
    child->program = g_strdup(spec->argv.items[0]);
    child->directory = g_strdup(spec->directory ? spec->directory : ".");

    int staged[GUARDIAN_FD_COUNT] = {-1, -1, -1, -1, -1, -1};
    int result = 0;
    if (open_channels(&child->fds, merge_errors, spec->keep_fd, staged) < 0)
        result = error_set_errno(err, "pipes for %s", child->program);
    else if (spawn_guardian(child, spec, staged) < 0)
        result = error_set_errno(err, "%s", errno == E2BIG ? child->program : spec->guardian);
    for (int fd = 0; fd < GUARDIAN_FD_COUNT; fd++)
        close_fd(&staged[fd]);
    if (result < 0)
        g_clear_pointer(&child, child_destroy);
    return child;
}

const struct child_fds *child_fds(const struct child *child)
{
    return &child->fds;
}

static void send_order(const struct child *child, enum guardian_order order)
{
    send(child->fds.end, &(char){(char)order}, 1, MSG_NOSIGNAL);
}

void child_close_input(struct child *child)
{
    if (child->fds.input >= 0)
        send_order(child, GUARDIAN_CLOSE_INPUT);
    close_fd(&child->fds.input);
}

static void read_pipe(int *fd, struct capture *capture)
{
    if (*fd < 0)
        return;
    char bytes[READ_BYTES];
    ssize_t size = read(*fd, bytes, sizeof bytes);
    if (size > 0 && capture)
        capture_append(capture, bytes, (size_t)size);
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
        close_fd(fd);
}

void child_read_output(struct child *child, struct capture *capture)
{
    read_pipe(&child->fds.output, capture);
}

void child_read_errors(struct child *child, struct capture *capture)
{
    read_pipe(&child->fds.errors, capture);
}

/* True once the guardian is gone. Keeps reading, because a command may print as it shuts down. */
static bool await_guardian(struct child *child, int wait_ms, struct child_result *result)
{
    int64_t deadline_ms = clock_monotonic_ms() + wait_ms;
    do {
        struct pollfd fds[] = {
            {child->fds.end, POLLRDHUP}, {child->fds.output, POLLIN}, {child->fds.errors, POLLIN}};
        poll(fds, G_N_ELEMENTS(fds), clock_until_ms(deadline_ms, wait_ms));
        if (fds[0].revents)
            return true;
        if (fds[1].revents)
            child_read_output(child, result->output);
        if (fds[2].revents)
            child_read_errors(child, result->errors);
    } while (clock_monotonic_ms() < deadline_ms);
    return false;
}

static void end_command(struct child *child, int grace_ms, struct child_result *result)
{
    if (grace_ms)
        child_close_input(child);
    if (await_guardian(child, grace_ms, result))
        return;
    send_order(child, GUARDIAN_TERMINATE);
    if (await_guardian(child, CHILD_TERM_GRACE_MS, result))
        return;
    shutdown(child->fds.end, SHUT_WR);
    kill(child->guardian, SIGCONT); /* the command may have stopped it */
    if (!await_guardian(child, CHILD_KILL_WAIT_MS, result))
        kill(child->guardian, SIGKILL); /* only the outer one: the inner keeps trying */
}

static void explain(const struct child *child, struct guardian_report report, struct error *why)
{
    errno = report.code;
    if (report.event == GUARDIAN_NO_DIRECTORY)
        error_set_errno(why, "directory %s", child->directory);
    else if (report.event == GUARDIAN_NO_INTERPRETER)
        error_set(why, "%s: its interpreter is missing; check its #! line and its line endings",
                  child->program);
    else if (report.event == GUARDIAN_NO_PROC)
        error_set_errno(why, "troupe-guardian needs /proc/self/task/*/children");
    else if (report.event == GUARDIAN_NO_PROGRAM && errno == ENOENT && !strchr(child->program, '/'))
        error_set(why, "%s: not found on PATH", child->program);
    else
        error_set_errno(why, "%s", child->program);
}

static void read_report(const struct child *child, struct child_result *result)
{
    struct guardian_report report;
    /* With no report the guardian was killed, and the command with it. */
    if (read(child->fds.end, &report, sizeof report) != sizeof report)
        report = (struct guardian_report){GUARDIAN_ENDED, W_EXITCODE(0, SIGKILL)};
    if (report.event != GUARDIAN_ENDED) {
        result->end = CHILD_NOT_STARTED;
        result->code = 0;
        explain(child, report, &result->why);
    } else if (WIFEXITED(report.code)) {
        result->end = CHILD_EXITED;
        result->code = WEXITSTATUS(report.code);
    } else {
        result->end = CHILD_SIGNALLED;
        result->code = WTERMSIG(report.code);
    }
}

void child_stop(struct child **owned, int grace_ms, struct child_result *result)
{
    struct child *child = g_steal_pointer(owned);
    end_command(child, grace_ms, result);
    TEMP_FAILURE_RETRY(waitpid(child->guardian, NULL, 0));
    for (int i = 0; i < LAST_READS_MAX; i++) {
        child_read_output(child, result->output);
        child_read_errors(child, result->errors);
    }
    read_report(child, result);
    child_destroy(child);
}
