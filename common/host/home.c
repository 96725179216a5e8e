#include "common/host/home.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/limits.h"
#include "common/base/sha256.h"

#define LOCKS "locks"
#define LOG_BYTES_MAX (4 * MIB)
#define BROKER_BYTE 0
#define FIRST_PEER_BYTE 1
/* As the length of a lock, 0 means up to the largest offset. */
#define ALL_THE_REST 0

static int open_locks(const struct home *home)
{
    return openat(home->directory_fd, LOCKS, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

char *home_path(void)
{
    const char *chosen = g_getenv("TROUPE_HOME");
    g_autofree char *usual = g_build_filename(g_get_user_state_dir(), "troupe", NULL);
    return g_canonicalize_filename(chosen && *chosen ? chosen : usual, NULL);
}

struct home *home_open(const char *path, struct error *err)
{
    struct home *home = g_new(struct home, 1);
    *home = (struct home){path ? g_strdup(path) : home_path(), -1, -1};
    struct stat status;
    if (g_mkdir_with_parents(home->path, 0700) < 0 ||
        (home->directory_fd = open(home->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        fstat(home->directory_fd, &status) < 0)
        goto fail;
    /* Whoever can reach the broker's socket can run commands as this user. */
    if (status.st_uid != geteuid() || (status.st_mode & S_ISVTX)) {
        error_set(err,
                  "the state directory %s is shared or belongs to another user; set TROUPE_HOME "
                  "to a directory of your own",
                  home->path);
        home_close(home);
        return NULL;
    }
    if (((status.st_mode & 077) && fchmod(home->directory_fd, 0700) < 0) ||
        (home->locks_fd = open_locks(home)) < 0)
        goto fail;
    return home;
fail:
    error_set_errno(err, "cannot use the state directory %.1000s", home->path);
    error_set(err, "%s; set TROUPE_HOME to a directory that you can write to", err->text);
    home_close(home);
    return NULL;
}

void home_close(struct home *home)
{
    if (!home)
        return;
    if (home->directory_fd >= 0)
        close(home->directory_fd);
    if (home->locks_fd >= 0)
        close(home->locks_fd);
    g_free(home->path);
    g_free(home);
}

int home_check(const struct home *home, struct error *err)
{
    g_autofree char *path = g_build_filename(home->path, LOCKS, NULL);
    struct stat opened;
    struct stat named;
    bool is_gone = stat(path, &named) == 0
                       ? fstat(home->locks_fd, &opened) == 0 &&
                             (named.st_ino != opened.st_ino || named.st_dev != opened.st_dev)
                       : errno == ENOENT || errno == ENOTDIR;
    if (!is_gone)
        return 0;
    return error_set(err, "the state directory %s was deleted or moved while troupe was using it",
                     home->path);
}

char *home_endpoint(const struct home *home, const char *socket_name)
{
    /* A socket's path may have only 107 bytes. */
    return g_strdup_printf("ipc:///proc/self/fd/%d/%s", home->directory_fd, socket_name);
}

/* The link's name depends only on the user and the path, so it outlasts any one broker. */
static char *make_short_link(const struct home *home, struct error *err)
{
    g_autofree char *directory = g_strdup_printf("/tmp/troupe-%u", geteuid());
    struct sha256_text digest = sha256_of_text(home->path);
    g_autofree char *link = g_strdup_printf("%s/%.32s", directory, digest.text);
    struct stat status;
    if ((mkdir(directory, 0700) < 0 && errno != EEXIST) || lstat(directory, &status) < 0)
        error_set_errno(err, "cannot make %s", directory);
    else if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077))
        error_set(err, "%s is not a private directory of this user", directory);
    else if (symlink(home->path, link) < 0 && errno != EEXIST)
        error_set_errno(err, "cannot make %s", link);
    else
        return g_steal_pointer(&link);
    error_set(err, "the state directory's path is too long for a socket, and %s", err->text);
    return NULL;
}

char *home_public_endpoint(const struct home *home, const char *socket_name, struct error *err)
{
    bool fits = strlen(home->path) + strlen("/") + strlen(socket_name) <
                sizeof((struct sockaddr_un){0}).sun_path;
    g_autofree char *directory = fits ? g_strdup(home->path) : make_short_link(home, err);
    return directory ? g_strdup_printf("ipc://%s/%s", directory, socket_name) : NULL;
}

int home_open_log(const struct home *home, struct error *err)
{
    struct stat status;
    if (fstatat(home->directory_fd, HOME_LOG, &status, 0) == 0 &&
        (size_t)status.st_size > LOG_BYTES_MAX)
        renameat(home->directory_fd, HOME_LOG, home->directory_fd, HOME_LOG ".old");
    int fd = openat(home->directory_fd, HOME_LOG, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? error_set_errno(err, "cannot open %s/%s", home->path, HOME_LOG) : fd;
}

static struct flock range(off_t start, off_t length)
{
    return (struct flock){
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
}

static off_t peer_byte(const char *id)
{
    return FIRST_PEER_BYTE + (off_t)(strtoull(id, NULL, 16) >> 2);
}

static int lock_byte(const struct home *home, off_t byte, struct error *err)
{
    struct flock lock = range(byte, 1);
    int fd = open_locks(home);
    if (fd >= 0 && fcntl(fd, F_OFD_SETLK, &lock) == 0)
        return fd;
    int cause = errno;
    error_set_errno(err, "cannot lock %s/%s", home->path, LOCKS);
    if (fd >= 0)
        close(fd);
    errno = cause;
    return -1;
}

int home_lock_broker(const struct home *home, struct error *err)
{
    return lock_byte(home, BROKER_BYTE, err);
}

int home_lock_peer(const struct home *home, const char *id, struct error *err)
{
    return lock_byte(home, peer_byte(id), err);
}

static bool is_locked(const struct home *home, struct flock lock)
{
    /* If the test fails, assume that the lock is held: a live process must never be taken for
     * dead. */
    return fcntl(home->locks_fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

bool home_has_broker(const struct home *home)
{
    return is_locked(home, range(BROKER_BYTE, 1));
}

bool home_has_peer(const struct home *home, const char *id)
{
    return is_locked(home, range(peer_byte(id), 1));
}

bool home_has_any_peer(const struct home *home)
{
    return is_locked(home, range(FIRST_PEER_BYTE, ALL_THE_REST));
}
