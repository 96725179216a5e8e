#include "actors/tools/sandbox/folder_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/each.h"

#define POLL_EVERY_MS 20

struct listed {
    unsigned char type;
    char name[];
};

bool time_limit_allows(struct time_limit *time_limit)
{
    int64_t now_ms = clock_monotonic_ms();
    if (time_limit->state == TIME_LIMIT_NOT_REACHED && now_ms >= time_limit->deadline_ms)
        time_limit->state = TIME_LIMIT_PASSED;
    if (time_limit->state == TIME_LIMIT_NOT_REACHED && now_ms >= time_limit->poll_at_ms) {
        int wait_ms = 0;
        time_limit->poll_at_ms = now_ms + POLL_EVERY_MS;
        if (!wait_hook_poll(time_limit->wait_hook, &wait_ms))
            time_limit->state = TIME_LIMIT_ABANDONED;
    }
    return time_limit->state == TIME_LIMIT_NOT_REACHED;
}

static unsigned char type_of(DIR *folder, const struct dirent *found)
{
    struct stat status;
    if (found->d_type == DT_UNKNOWN &&
        fstatat(dirfd(folder), found->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return IFTODT(status.st_mode);
    return found->d_type;
}

static bool list(struct walk *walk, DIR *folder, GPtrArray *listing)
{
    for (const struct dirent *found; (found = readdir(folder));) {
        unsigned char type = type_of(folder, found);
        if (type == DT_UNKNOWN || strcmp(found->d_name, ".") == 0 ||
            strcmp(found->d_name, "..") == 0)
            continue;
        if (++walk->entries > (walk->entries_max ? walk->entries_max : WALK_ENTRIES_MAX) ||
            !time_limit_allows(walk->time_limit))
            return false;
        size_t size = strlen(found->d_name) + 1;
        struct listed *listed = g_malloc(sizeof *listed + size);
        listed->type = type;
        memcpy(listed->name, found->d_name, size);
        g_ptr_array_add(listing, listed);
    }
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct listed *const *)a)->name, (*(struct listed *const *)b)->name);
}

static bool enter(struct walk *walk, int fd, GString *path, int depth);

static int open_folder(int at, const char *name)
{
    return openat(at, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool visit_all(struct walk *walk, DIR *folder, GString *path, int depth)
{
    g_autoptr(GPtrArray) listing = g_ptr_array_new_with_free_func(g_free);
    if (!list(walk, folder, listing))
        return false;
    if (walk->sorted)
        g_ptr_array_sort(listing, compare_names);
    size_t length = path->len;
    EACH_IN (struct listed, listed, listing) {
        g_string_append(g_string_append_c(g_string_truncate(path, length), '/'), listed->name);
        struct walk_entry entry = {dirfd(folder), listed->name, path->str, listed->type, depth};
        enum walk_action action =
            time_limit_allows(walk->time_limit) ? walk->visit(walk->context, &entry) : WALK_STOP;
        if (action == WALK_STOP)
            return false;
        if (action == WALK_ENTER && listed->type == DT_DIR &&
            !enter(walk, open_folder(dirfd(folder), listed->name), path, depth + 1))
            return false;
    }
    return true;
}

/* Takes the result of an open, and with -1 its errno. */
static bool enter(struct walk *walk, int fd, GString *path, int depth)
{
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
        return true;
    bool open = fd >= 0 && depth <= WALK_DEPTH_MAX && path->len <= WALK_PATH_BYTES_MAX &&
                faccessat(fd, ".", X_OK, 0) == 0;
    DIR *folder = open ? fdopendir(fd) : NULL;
    if (!folder) {
        if (fd >= 0)
            close(fd);
        if (walk->unreadable)
            walk->unreadable(walk->context, path->str);
        return true;
    }
    if (walk->entered)
        walk->entered(walk->context, fd, path->str);
    bool whole = visit_all(walk, folder, path, depth);
    closedir(folder);
    return whole;
}

bool walk_at(struct walk *walk, int fd, const char *path)
{
    g_autoptr(GString) buffer = g_string_new(path);
    return enter(walk, fd, buffer, 1);
}

bool walk_path(struct walk *walk, const char *path)
{
    g_autoptr(GString) buffer = g_string_new(path);
    return enter(walk, open_folder(AT_FDCWD, path), buffer, 1);
}
