#include "actors/tools/sandbox/mounts.h"

#include <string.h>
#include <unistd.h>

#include "actors/tools/sandbox/launcher.h"
#include "common/base/each.h"

struct plan {
    GPtrArray *arguments, *data;
    struct scan *scan;
    struct arena *arena;
    const char *home;    /* resolved, or NULL */
    GHashTable *mounted; /* the paths where the decision changes */
    /* The writable folders above those. Each is "pinned" by a mount, so that a command cannot
     * rename it to get at what it holds. */
    GHashTable *pins;
    const char *tmp_size, *tmp_folder;
};

void add_arguments(GPtrArray *arguments, const char *const *words)
{
    for (; *words; words++)
        g_ptr_array_add(arguments, (void *)*words);
}

static bool is_folder(const char *path)
{
    return g_file_test(path, G_FILE_TEST_IS_DIR);
}

/* Only for a file that may be read: a mask must not show the rest of a hidden one. */
static GBytes *mask_at(const struct plan *plan, const char *path, enum access access)
{
    struct stat status;
    return access == ACCESS_READ && lstat(path, &status) == 0 ? scan_mask(plan->scan, &status)
                                                              : NULL;
}

static enum access access_above(const struct plan *plan, const char *path)
{
    return policy_access(plan->scan->policy, path_parent(path, plan->arena), true);
}

/* bubblewrap cannot mount on a symbolic link. To keep one as it is, its folder becomes read-only,
 * and all else in that folder writable again. */
static void freeze_folder_of(struct plan *plan, const char *link)
{
    const char *folder = path_parent(link, plan->arena);
    if (!scan_lets_write(plan->scan, folder))
        return;
    struct texts names = path_children(folder, plan->arena);
    EACH (name, names) {
        const char *path = path_join(folder, *name, plan->arena);
        if (!g_file_test(path, G_FILE_TEST_IS_SYMLINK) && scan_lets_write(plan->scan, path))
            policy_grant(plan->scan->policy, path, ACCESS_WRITE);
    }
    policy_grant(plan->scan->policy, folder, ACCESS_READ);
}

static void pin_folders_above(struct plan *plan, const char *path)
{
    while (strcmp(path = path_parent(path, plan->arena), "/") != 0)
        if (!g_hash_table_contains(plan->mounted, path) && scan_lets_write(plan->scan, path) &&
            is_folder(path))
            g_hash_table_add(plan->pins, (void *)path);
}

static int choose_mount(struct plan *plan, const char *path, struct placeholders *placeholders,
                        struct error *err)
{
    enum access access = policy_access(plan->scan->policy, path, is_folder(path));
    enum access above = access_above(plan, path);
    if (access == above && !mask_at(plan, path, access))
        return 0;
    if (access == ACCESS_WRITE && !g_file_test(path, G_FILE_TEST_EXISTS) &&
        g_mkdir_with_parents(path, 0777) < 0)
        return error_set_errno(err, "sandbox.write: cannot make the folder %s", path);
    if (above == ACCESS_WRITE && placeholders_hold(placeholders, path, err) < 0)
        return -1;
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        g_hash_table_add(plan->mounted, (void *)path);
    pin_folders_above(plan, path);
    return 0;
}

static const char *mount_above(const struct plan *plan, const char *path)
{
    while (strcmp(path, "/") != 0 && !g_hash_table_contains(plan->mounted, path))
        path = path_parent(path, plan->arena);
    return path;
}

/* The kernel will not rename or remove a folder that anything is mounted on, even out of sight.
 * So the pins go on a first copy of the tree and a second covers them, which leaves one file
 * system to move and link files in. */
static void add_writable(struct plan *plan, const char *path, struct texts pins)
{
    ADD_ARGUMENTS(plan->arguments, "--bind", path, path);
    unsigned unpinned = plan->arguments->len;
    for (size_t i = pins.count; i-- > 0;)
        if (path_holds(path, pins.items[i]) && strcmp(mount_above(plan, pins.items[i]), path) == 0)
            ADD_ARGUMENTS(plan->arguments, "--tmpfs", pins.items[i]);
    if (plan->arguments->len > unpinned)
        ADD_ARGUMENTS(plan->arguments, "--bind", path, path);
}

static void add_private_folder(struct plan *plan, const char *path)
{
    ADD_ARGUMENTS(plan->arguments, "--size", plan->tmp_size, "--tmpfs", path);
}

static void add_masked(struct plan *plan, const char *path, GBytes *mask)
{
    const char *fd = arena_printf(plan->arena, "%u", LAUNCHER_FIRST_DATA_FD + plan->data->len);
    g_ptr_array_add(plan->data, mask);
    ADD_ARGUMENTS(plan->arguments, "--ro-bind-data", fd, path);
}

static void add_mount(struct plan *plan, const char *path, struct texts pins)
{
    enum access access = policy_access(plan->scan->policy, path, is_folder(path));
    GBytes *mask = mask_at(plan, path, access);
    if (mask)
        add_masked(plan, path, mask);
    else if (access == ACCESS_WRITE)
        add_writable(plan, path, pins);
    else if (access == ACCESS_READ)
        ADD_ARGUMENTS(plan->arguments, "--ro-bind", path, path);
    else if (g_strcmp0(path, plan->home) == 0)
        add_private_folder(plan, path);
    else if (is_folder(path))
        ADD_ARGUMENTS(plan->arguments, "--tmpfs", path, "--remount-ro", path);
    else /* A device cannot be opened on such a mount. */
        ADD_ARGUMENTS(plan->arguments, "--ro-bind", "/dev/null", path);
}

/* Those in a folder that is mounted are there already. */
static void add_links(struct plan *plan)
{
    struct texts links = paths_sorted(plan->scan->links, plan->arena);
    EACH (link, links) {
        if (access_above(plan, *link) != ACCESS_HIDDEN ||
            policy_ceiling(plan->scan->policy, *link, true) == ACCESS_HIDDEN ||
            path_holds("/proc", *link) || path_holds("/dev", *link))
            continue;
        char *target = g_file_read_link(*link, NULL);
        if (target)
            ADD_ARGUMENTS(plan->arguments, "--symlink", arena_adopt(plan->arena, target), *link);
    }
}

static void note_name_in_tmp(struct plan *plan, GHashTable *names, const char *path)
{
    size_t start = strlen("/tmp/");
    if (g_str_has_prefix(path, "/tmp/"))
        g_hash_table_add(names, arena_bytes(plan->arena, path, start + strcspn(path + start, "/")));
}

/* bubblewrap makes the mount points for what lies under the real /tmp. An earlier command may have
 * left links in their way, so each such name is cleared of any and given a new, empty folder. */
static void add_lasting_tmp(struct plan *plan)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    note_name_in_tmp(plan, names, plan->home ? plan->home : "/tmp/home");
    EACH_VALUE (const char, path, plan->mounted)
        note_name_in_tmp(plan, names, path);
    EACH_VALUE (const char, link, plan->scan->links)
        note_name_in_tmp(plan, names, link);
    ADD_ARGUMENTS(plan->arguments, "--bind", plan->tmp_folder, "/tmp");
    EACH_VALUE (const char, name, names) {
        unlink(path_join(plan->tmp_folder, path_name(name), plan->arena));
        if (is_folder(name) && !g_file_test(name, G_FILE_TEST_IS_SYMLINK))
            add_private_folder(plan, name);
    }
}

/* Root can write the kernel's settings in /proc with no capability, hence read-only. */
static void add_private_folders(struct plan *plan)
{
    ADD_ARGUMENTS(plan->arguments, "--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev");
    add_private_folder(plan, "/dev/shm");
    if (plan->tmp_folder)
        add_lasting_tmp(plan);
    else
        add_private_folder(plan, "/tmp");
    add_private_folder(plan, "/var/tmp");
    if (plan->home)
        add_private_folder(plan, plan->home);
    else
        ADD_ARGUMENTS(plan->arguments, "--dir", "/tmp/home", "--setenv", "HOME", "/tmp/home");
}

int mounts_add(GPtrArray *arguments, GPtrArray *data, struct scan *scan, const char *tmp_folder,
               int64_t tmp_bytes, struct placeholders *placeholders, struct error *err)
{
    g_autoptr(GHashTable) mounted = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) pinned = g_hash_table_new(g_str_hash, g_str_equal);
    struct plan plan = {arguments, data, scan, scan->arena, scan->home, mounted, pinned};
    plan.tmp_folder = tmp_folder;
    plan.tmp_size = arena_printf(plan.arena, "%jd", (intmax_t)tmp_bytes);
    EACH_VALUE (const char, link, scan->fixed_links)
        freeze_folder_of(&plan, link);
    struct texts paths = policy_paths(scan->policy, plan.arena);
    EACH (path, paths)
        if (choose_mount(&plan, *path, placeholders, err) < 0)
            return -1;

    paths = paths_sorted(mounted, plan.arena);
    struct texts pins = paths_sorted(pinned, plan.arena);
    if (paths.count + pins.count > MOUNTS_MAX)
        return error_set(
            err,
            "the workspace %s has too many credential files, repositories and protected "
            "files to guard (over %d mounts); name a smaller one with --workspace",
            scan->workspace, MOUNTS_MAX);
    add_private_folders(&plan);
    EACH (path, paths)
        add_mount(&plan, *path, pins);
    add_links(&plan);
    /* Both are in memory, with no limit on their size. */
    ADD_ARGUMENTS(arguments, "--remount-ro", "/dev", "--remount-ro", "/");
    return 0;
}
