#include "actors/isolation/namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sched.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* What the process that makes a namespace tells its parent. */
struct made {
    int failure; /* an errno */
    bool has_user_namespace;
};

char *copy_namespace_folder(const char *state_directory)
{
    return g_build_filename(state_directory, "copy", NULL);
}

static int write_setting(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t written = write(fd, text, strlen(text));
    close(fd);
    return written < 0 ? -1 : 0;
}

static int unshare_as_same_user(void)
{
    g_autofree char *users = g_strdup_printf("%u %u 1", geteuid(), geteuid());
    g_autofree char *groups = g_strdup_printf("%u %u 1", getegid(), getegid());
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 ||
        write_setting("/proc/self/setgroups", "deny") < 0 ||
        write_setting("/proc/self/uid_map", users) < 0)
        return -1;
    return write_setting("/proc/self/gid_map", groups);
}

/* Makes the namespace, and stays in it until the parent has opened it. */
static G_NORETURN void hold_new_namespace(const char *folder, int parent_fd)
{
    /* Otherwise its files in /proc are root's, and neither it nor its parent can open them. */
    prctl(PR_SET_DUMPABLE, 1);
    struct made made = {.has_user_namespace = unshare(CLONE_NEWNS) < 0};
    if ((made.has_user_namespace && unshare_as_same_user() < 0) ||
        mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        mount("troupe", folder, "tmpfs", MS_NOSUID | MS_NODEV, "mode=700") < 0)
        made.failure = errno;
    _exit(write(parent_fd, &made, sizeof made) < 0 || read(parent_fd, &made, 1) < 0);
}

static int open_namespace(pid_t holder, const char *kind)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/%s", holder, kind);
    return open(path, O_RDONLY | O_CLOEXEC);
}

int copy_namespace_create(struct copy_namespace *namespace, const char *state_directory)
{
    g_autofree char *folder = copy_namespace_folder(state_directory);
    int ends[2];
    *namespace = (struct copy_namespace){-1, -1};
    if (g_mkdir_with_parents(folder, S_IRWXU) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return errno;
    pid_t holder = fork();
    if (holder == 0) {
        close(ends[0]);
        hold_new_namespace(folder, ends[1]);
    }
    struct made made = {holder < 0 ? errno : ECHILD};
    close(ends[1]);
    if (read(ends[0], &made, sizeof made) == sizeof made && !made.failure &&
        ((namespace->mount_fd = open_namespace(holder, "mnt")) < 0 ||
         (made.has_user_namespace && (namespace->user_fd = open_namespace(holder, "user")) < 0)))
        made.failure = errno;
    close(ends[0]);
    if (holder > 0)
        waitpid(holder, NULL, 0);
    if (made.failure)
        copy_namespace_close(namespace);
    return made.failure;
}

int copy_namespace_enter(const struct copy_namespace *namespace)
{
    bool failed = (namespace->user_fd >= 0 && setns(namespace->user_fd, CLONE_NEWUSER) < 0) ||
                  setns(namespace->mount_fd, CLONE_NEWNS) < 0;
    int failure = failed ? errno : 0;
    /* A change of credentials can reset this, and the process holds keys. */
    prctl(PR_SET_DUMPABLE, 0);
    /* The copy is a file system of its own, and its repository's top may be above it. */
    g_setenv("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1", TRUE);
    return failure;
}

void copy_namespace_close(const struct copy_namespace *namespace)
{
    if (namespace->user_fd >= 0)
        close(namespace->user_fd);
    if (namespace->mount_fd >= 0)
        close(namespace->mount_fd);
}
