#include "actors/tools/sandbox/placeholders.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A mode that nobody gives a folder of their own, and that mkdir sets in the same step. */
#define PLACEHOLDER_MODE (S_ISVTX | S_IRWXU)
#define HOLD_ATTEMPTS_MAX 1000
#define HOLD_PAUSE_US 1000

struct held {
    int parent_fd, fd;
    char *name;
};

struct placeholders {
    GArray *held; /* each folder before what it holds */
    pid_t remover;
    int remover_fd;
};

bool is_placeholder(const struct stat *status)
{
    return S_ISDIR(status->st_mode) && (status->st_mode & (S_ISVTX | 0777)) == PLACEHOLDER_MODE;
}

struct placeholders *placeholders_create(void)
{
    struct placeholders *placeholders = g_new0(struct placeholders, 1);
    placeholders->held = g_array_new(FALSE, FALSE, sizeof(struct held));
    placeholders->remover_fd = -1;
    return placeholders;
}

/* EAGAIN if another command was removing it just then. */
static int try_hold(struct placeholders *placeholders, int parent_fd, const char *name)
{
    struct stat named, locked;
    if (fstatat(parent_fd, name, &named, AT_SYMLINK_NOFOLLOW) == 0) {
        if (!is_placeholder(&named))
            return 0;
    } else if (mkdirat(parent_fd, name, PLACEHOLDER_MODE) < 0 && errno != EEXIST) {
        return -1;
    }
    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0 && fstat(fd, &locked) == 0 &&
        fstatat(parent_fd, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
        named.st_ino == locked.st_ino) {
        struct held held = {fcntl(parent_fd, F_DUPFD_CLOEXEC, 0), fd, g_strdup(name)};
        g_array_append_val(placeholders->held, held);
        return 0;
    }
    int cause = fd < 0 && errno != ENOENT ? errno : EAGAIN;
    if (fd >= 0)
        close(fd);
    errno = cause;
    return -1;
}

static int hold(struct placeholders *placeholders, int parent_fd, const char *name)
{
    for (int attempt = 1; try_hold(placeholders, parent_fd, name) < 0; attempt++) {
        if (errno != EAGAIN || attempt == HOLD_ATTEMPTS_MAX)
            return -1;
        g_usleep(HOLD_PAUSE_US);
    }
    return 0;
}

/* A command cannot create it either, unless the folder is one whose mode it can change. */
static bool cannot_be_made(int parent_fd)
{
    int cause = errno;
    struct stat parent;
    bool foreign = fstat(parent_fd, &parent) == 0 && parent.st_uid != geteuid();
    errno = cause;
    return cause == EROFS || cause == ENOTDIR || (cause == EACCES && foreign);
}

int placeholders_hold(struct placeholders *placeholders, const char *path, struct error *err)
{
    g_auto(GStrv) names = g_strsplit(path + 1, "/", -1);
    int fd = open("/", O_PATH | O_CLOEXEC);
    int result = 0;
    for (char **name = names; *name; name++) {
        if (hold(placeholders, fd, *name) < 0) {
            if (!cannot_be_made(fd))
                result = error_set_errno(err, "cannot keep %s from being created", path);
            break;
        }
        int next = openat(fd, *name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        close(fd);
        fd = next;
    }
    close(fd);
    return result;
}

/* Safe after a fork. A folder that was filled meanwhile, as by the user's `git init`, stays, and
 * gets the mode of its parent. */
static void remove_unused(const GArray *all)
{
    for (unsigned i = all->len; i-- > 0;) {
        const struct held *held = &g_array_index(all, struct held, i);
        struct stat parent;
        flock(held->fd, LOCK_UN);
        if (flock(held->fd, LOCK_EX | LOCK_NB) < 0)
            continue;
        struct stat own;
        if (fstat(held->fd, &own) == 0 && own.st_nlink > 0 &&
            unlinkat(held->parent_fd, held->name, AT_REMOVEDIR) < 0 &&
            fstat(held->parent_fd, &parent) == 0)
            fchmod(held->fd, S_IRWXU | (parent.st_mode & 02055));
        flock(held->fd, LOCK_UN);
    }
}

static int compare_fds(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static GArray *fds_to_keep(const struct placeholders *placeholders, int wake_fd, int keep_fd)
{
    GArray *fds = g_array_new(FALSE, FALSE, sizeof(int));
    for (unsigned i = 0; i < placeholders->held->len; i++) {
        const struct held *held = &g_array_index(placeholders->held, struct held, i);
        g_array_append_vals(fds, (int[]){held->parent_fd, held->fd}, 2);
    }
    g_array_append_vals(fds, (int[]){wake_fd, keep_fd}, 2);
    g_array_sort(fds, compare_fds);
    return fds;
}

/* Wakes when told to, or when both its parent and the guardian are gone. It closes all else at
 * once, because a copy of another child's control socket would keep that child alive. */
static _Noreturn void be_remover(const GArray *held, const GArray *kept, int wake_fd)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    int next = 0;
    for (unsigned i = 0; i < kept->len; i++) {
        int fd = g_array_index(kept, int, i);
        if (fd > next)
            close_range((unsigned)next, (unsigned)fd - 1, 0);
        next = MAX(next, fd + 1);
    }
    close_range((unsigned)next, ~0U, 0);
    char order;
    recv(wake_fd, &order, 1, 0);
    remove_unused(held);
    _exit(0);
}

int placeholders_hand_over(struct placeholders *placeholders, int *keep_fd, struct error *err)
{
    if (placeholders->held->len == 0)
        return 0;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set_errno(err, "a socket for the sandbox");
    g_autoptr(GArray) kept = fds_to_keep(placeholders, ends[0], *keep_fd);
    placeholders->remover = fork();
    if (placeholders->remover == 0)
        be_remover(placeholders->held, kept, ends[0]);
    int result = placeholders->remover < 0 ? error_set_errno(err, "a process for the sandbox") : 0;
    close(ends[0]);
    *keep_fd = placeholders->remover_fd = ends[1];
    return result;
}

void placeholders_destroy(struct placeholders *placeholders)
{
    if (!placeholders)
        return;
    if (placeholders->remover > 0) {
        send(placeholders->remover_fd, "", 1, MSG_NOSIGNAL);
        TEMP_FAILURE_RETRY(waitpid(placeholders->remover, NULL, 0));
    } else {
        remove_unused(placeholders->held);
    }
    if (placeholders->remover_fd >= 0)
        close(placeholders->remover_fd);
    for (unsigned i = 0; i < placeholders->held->len; i++) {
        const struct held *held = &g_array_index(placeholders->held, struct held, i);
        close(held->parent_fd);
        close(held->fd);
        g_free(held->name);
    }
    g_array_unref(placeholders->held);
    g_free(placeholders);
}
