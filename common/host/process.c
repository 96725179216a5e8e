#include "common/host/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *programs_directory;

void process_set_directory(const char *directory)
{
    programs_directory = directory;
}

char *process_sibling(const char *name)
{
    if (programs_directory)
        return g_build_filename(programs_directory, name, NULL);
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *directory = g_path_get_dirname(self ? self : ".");
    return g_build_filename(directory, name, NULL);
}

/* Descriptors are moved out of the way first, since one may sit where another must go. Returns
 * an errno. */
static int hand_over(posix_spawn_file_actions_t *actions, const struct process_spec *spec)
{
    int spare = PROCESS_FIRST_FD + spec->fd_count;
    for (int i = 0; i < spec->fd_count; i++)
        spare = MAX(spare, spec->fds[i] + 1);
    posix_spawn_file_actions_adddup2(actions, spec->log_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(actions, spec->log_fd, STDERR_FILENO);
    posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    for (int i = 0; i < spec->fd_count; i++)
        if (posix_spawn_file_actions_adddup2(actions, spec->fds[i], spare + i))
            return EMFILE;
    for (int i = 0; i < spec->fd_count; i++)
        posix_spawn_file_actions_adddup2(actions, spare + i, PROCESS_FIRST_FD + i);
    posix_spawn_file_actions_addclosefrom_np(actions, PROCESS_FIRST_FD + spec->fd_count);
    return posix_spawn_file_actions_addchdir_np(actions, "/");
}

pid_t process_start(const struct process_spec *spec, struct error *err)
{
    g_autofree char *path = process_sibling(spec->argv[0]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int cause = hand_over(&actions, spec);

    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    pid_t pid = -1;
    if (!cause)
        cause = posix_spawn(&pid, path, &actions, &attributes, (char *const *)spec->argv,
                            spec->environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause ? error_set(err, "cannot start %s: %s", path, strerror(cause)) : pid;
}

void process_prepare(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    prctl(PR_SET_DUMPABLE, 0);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            _exit(1);
}

int process_catch_signals(const int *signals)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *signals; signals++)
        sigaddset(&set, *signals);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    if (fd < 0)
        g_error("signalfd: %s", strerror(errno));
    return fd;
}

int process_next_signal(int signal_fd)
{
    struct signalfd_siginfo caught;
    return read(signal_fd, &caught, sizeof caught) == sizeof caught ? (int)caught.ssi_signo : 0;
}

char *process_describe_end(int wait_status)
{
    if (WIFEXITED(wait_status))
        return g_strdup_printf("exited with status %d", WEXITSTATUS(wait_status));
    const char *name = sigabbrev_np(WTERMSIG(wait_status));
    return name ? g_strdup_printf("was killed by SIG%s", name)
                : g_strdup_printf("was killed by signal %d", WTERMSIG(wait_status));
}
