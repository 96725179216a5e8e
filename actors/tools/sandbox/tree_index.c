#include "actors/tools/sandbox/tree_index.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "actors/tools/sandbox/credential_files.h"
#include "actors/tools/sandbox/path.h"
#include "actors/tools/sandbox/policy.h"
#include "common/base/each.h"

#define EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_MOVE_SELF | IN_ONLYDIR)
#define ZFS_MAGIC 0x2FC12FC1
/* In place of an entry's type. */
#define UNREADABLE_FOLDER (-1)

struct index {
    char *root;
    struct stat root_status;
    pid_t owner;   /* a forked child must not take its parent's events */
    int events_fd; /* -1 while the tree is not watched */
    int mounts_fd; /* a mount changes a tree without any event */
    bool is_unwatchable;
    GTree *entries;      /* from a path to its type */
    GTree *watches;      /* from a folder's path to its watch descriptor */
    GHashTable *folders; /* the reverse, borrowing the paths */
};

static GMutex lock;
static GHashTable *indexes; /* by root */

static int compare_paths(const void *a, const void *b, UNUSED void *context)
{
    return strcmp(a, b);
}

static void stop_watching(struct index *index)
{
    if (index->events_fd >= 0)
        close(index->events_fd);
    if (index->mounts_fd >= 0)
        close(index->mounts_fd);
    index->events_fd = index->mounts_fd = -1;
    g_hash_table_remove_all(index->folders);
    g_tree_remove_all(index->watches);
}

static struct index *index_create(const char *root)
{
    struct index *index = g_new(struct index, 1);
    *index = (struct index){.root = g_strdup(root),
                            .events_fd = -1,
                            .mounts_fd = -1,
                            .entries = g_tree_new_full(compare_paths, NULL, g_free, NULL),
                            .watches = g_tree_new_full(compare_paths, NULL, g_free, NULL),
                            .folders = g_hash_table_new(NULL, NULL)};
    return index;
}

static void index_destroy(void *owned)
{
    struct index *index = owned;
    stop_watching(index);
    g_hash_table_unref(index->folders);
    g_tree_unref(index->watches);
    g_tree_unref(index->entries);
    g_free(index->root);
    g_free(index);
}

/* On a network or FUSE file system, a change made elsewhere raises no event. */
static bool reports_every_change(int fd)
{
    static const unsigned long local[] = {
        EXT4_SUPER_MAGIC,      XFS_SUPER_MAGIC,  BTRFS_SUPER_MAGIC, TMPFS_MAGIC,
        OVERLAYFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, ZFS_MAGIC};
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(local); i++)
        if ((unsigned long)system.f_type == local[i])
            return true;
    return false;
}

/* The watch is set before the folder is listed, so no change falls between the two. */
static void on_folder(void *context, int fd, const char *path)
{
    struct index *index = context;
    if (index->events_fd < 0)
        return;
    g_autofree char *opened = g_strdup_printf("/proc/self/fd/%d", fd);
    int watch = reports_every_change(fd) ? inotify_add_watch(index->events_fd, opened, EVENTS) : -1;
    /* A folder that is seen twice was moved meanwhile, or is mounted in two places. */
    if (watch < 0 || g_hash_table_contains(index->folders, GINT_TO_POINTER(watch))) {
        index->is_unwatchable = watch < 0;
        stop_watching(index);
        return;
    }
    char *kept = g_strdup(path);
    g_tree_insert(index->watches, kept, GINT_TO_POINTER(watch));
    g_hash_table_insert(index->folders, GINT_TO_POINTER(watch), kept);
}

static enum walk_action on_entry(void *context, const struct walk_entry *entry)
{
    struct index *index = context;
    bool is_git = name_is_git(entry->name);
    if (is_git || entry->type == DT_SOCK || g_str_equal(entry->name, "HEAD") ||
        g_str_equal(entry->name, "pyvenv.cfg") ||
        (entry->type != DT_DIR &&
         (name_is_secret(entry->name) || credential_file_kind(entry->path))))
        g_tree_insert(index->entries, g_strdup(entry->path), GINT_TO_POINTER(entry->type));
    return is_git ? WALK_PASS : WALK_ENTER;
}

static void on_unreadable(void *context, const char *path)
{
    struct index *index = context;
    g_tree_insert(index->entries, g_strdup(path), GINT_TO_POINTER(UNREADABLE_FOLDER));
}

static struct walk indexing_walk(struct index *index, struct time_limit *time_limit)
{
    return (struct walk){on_entry, on_unreadable, index, time_limit, .entered = on_folder};
}

static bool rebuild(struct index *index, struct time_limit *time_limit)
{
    stop_watching(index);
    g_tree_remove_all(index->entries);
    struct walk walk = indexing_walk(index, time_limit);
    walk.entries_max = TREE_INDEX_ENTRIES_MIN;
    if (walk_path(&walk, index->root))
        return true;
    index->owner = getpid();
    if (!index->is_unwatchable && stat(index->root, &index->root_status) == 0 &&
        (index->mounts_fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC)) >= 0)
        index->events_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    g_tree_remove_all(index->entries);
    walk = indexing_walk(index, time_limit);
    return walk_path(&walk, index->root);
}

/* A node for the path or for anything under it, or NULL. */
static GTreeNode *find_within(GTree *tree, const char *path)
{
    GTreeNode *node = g_tree_lookup_node(tree, path);
    g_autofree char *inside = g_strconcat(path, "/", NULL);
    node = node ? node : g_tree_lower_bound(tree, inside);
    return node && path_holds(path, g_tree_node_key(node)) ? node : NULL;
}

static void forget(struct index *index, const char *path)
{
    for (GTreeNode *node; (node = find_within(index->entries, path));)
        g_tree_remove(index->entries, g_tree_node_key(node));
    for (GTreeNode *node; (node = find_within(index->watches, path));) {
        inotify_rm_watch(index->events_fd, GPOINTER_TO_INT(g_tree_node_value(node)));
        g_hash_table_remove(index->folders, g_tree_node_value(node));
        g_tree_remove(index->watches, g_tree_node_key(node));
    }
}

/* Adds the path that the event names to `changed`. False if the whole index is in doubt. */
static bool note_event(const struct index *index, const struct inotify_event *event,
                       GHashTable *changed)
{
    const char *folder = g_hash_table_lookup(index->folders, GINT_TO_POINTER(event->wd));
    if (event->mask & (IN_Q_OVERFLOW | IN_UNMOUNT))
        return false;
    /* What happens to a folder itself is also reported, by name, to its parent. */
    if (!event->len)
        return g_strcmp0(folder, index->root) != 0;
    if (folder && (event->mask & (IN_ATTRIB | IN_ISDIR)) != IN_ATTRIB)
        g_hash_table_add(changed, g_build_filename(folder, event->name, NULL));
    return true;
}

static bool read_changes(const struct index *index, GHashTable *changed)
{
    struct stat root;
    if (index->events_fd < 0 || index->owner != getpid() || stat(index->root, &root) < 0 ||
        root.st_dev != index->root_status.st_dev || root.st_ino != index->root_status.st_ino ||
        poll(&(struct pollfd){index->mounts_fd, POLLPRI}, 1, 0) != 0)
        return false;
    _Alignas(struct inotify_event) char bytes[64 * KIB];
    for (ssize_t size; (size = read(index->events_fd, bytes, sizeof bytes)) > 0;) {
        for (const char *at = bytes; at < bytes + size;) {
            const struct inotify_event *event = (const void *)at;
            if (!note_event(index, event, changed) || g_hash_table_size(changed) > WALK_ENTRIES_MAX)
                return false;
            at += sizeof *event + event->len;
        }
    }
    return errno == EAGAIN;
}

static bool look_again(struct index *index, const char *path, struct time_limit *time_limit)
{
    g_autofree char *folder = g_path_get_dirname(path);
    struct stat status;
    forget(index, path);
    if (!g_tree_lookup_node(index->watches, folder))
        return true;
    if (lstat(path, &status) < 0)
        return errno == ENOENT || errno == ENOTDIR;
    struct walk_entry entry = {-1, path_name(path), path, IFTODT(status.st_mode)};
    struct walk walk = indexing_walk(index, time_limit);
    return on_entry(index, &entry) != WALK_ENTER || entry.type != DT_DIR || walk_path(&walk, path);
}

/* False if only a new walk will do. */
static bool catch_up(struct index *index, struct time_limit *time_limit)
{
    g_autoptr(GHashTable) changed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!read_changes(index, changed))
        return false;
    /* A moved folder keeps its watch, so its old name must go before its new one is entered. */
    EACH_VALUE (const char, path, changed)
        forget(index, path);
    EACH_VALUE (const char, path, changed)
        if (!look_again(index, path, time_limit))
            return false;
    return index->events_fd >= 0;
}

static void visit(struct walk *walk, const char *path, int type)
{
    g_autofree char *folder = g_path_get_dirname(path);
    int fd = type == UNREADABLE_FOLDER ? -1 : open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        walk->visit(walk->context,
                    &(struct walk_entry){fd, path_name(path), path, (unsigned char)type});
        close(fd);
    } else if (type == UNREADABLE_FOLDER || (errno != ENOENT && errno != ENOTDIR)) {
        walk->unreadable(walk->context, type == UNREADABLE_FOLDER ? path : folder);
    }
}

bool tree_index_walk(struct walk *walk, const char *root)
{
    g_mutex_lock(&lock);
    if (!indexes)
        indexes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, index_destroy);
    struct index *index = g_hash_table_lookup(indexes, root);
    if (!index) {
        index = index_create(root);
        g_hash_table_insert(indexes, index->root, index);
    }
    bool is_whole = catch_up(index, walk->time_limit) || rebuild(index, walk->time_limit);
    if (!is_whole)
        stop_watching(index);
    for (GTreeNode *node = g_tree_node_first(index->entries); node; node = g_tree_node_next(node))
        visit(walk, g_tree_node_key(node), GPOINTER_TO_INT(g_tree_node_value(node)));
    g_mutex_unlock(&lock);
    return is_whole && time_limit_allows(walk->time_limit);
}

void tree_index_clear(void)
{
    g_mutex_lock(&lock);
    g_clear_pointer(&indexes, g_hash_table_unref);
    g_mutex_unlock(&lock);
}
