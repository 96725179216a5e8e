#include "actors/tools/sandbox/new_repositories.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "actors/tools/sandbox/placeholders.h"
#include "actors/tools/sandbox/tree_index.h"
#include "common/base/clock.h"
#include "common/base/id.h"

#define SWEEP_MS_MAX 30000

struct sweep {
    const struct scan *scan;
    GString *notes;
};

/* The command may have taken away the permission to change the folder. */
static int rename_in(int folder_fd, const char *from, const char *to)
{
    struct stat folder;
    if (renameat(folder_fd, from, folder_fd, to) == 0)
        return 0;
    if (errno != EACCES || fstat(folder_fd, &folder) < 0 ||
        fchmod(folder_fd, folder.st_mode | S_IWUSR) < 0)
        return -1;
    return renameat(folder_fd, from, folder_fd, to);
}

/* Another command's, whose workspace is a folder of this one. */
static bool is_empty_placeholder(const struct walk_entry *entry, const struct stat *status)
{
    g_autoptr(GDir) listing = is_placeholder(status) ? g_dir_open(entry->path, 0, NULL) : NULL;
    return listing && !g_dir_read_name(listing);
}

static enum walk_action on_entry(void *context, const struct walk_entry *entry)
{
    struct sweep *sweep = context;
    struct stat status;
    if (!name_is_git(entry->name))
        return WALK_ENTER;
    g_autofree char *folder = g_path_get_dirname(entry->path);
    /* The command could not make the one at the top, so that is the user's. */
    if (strcmp(folder, sweep->scan->workspace) == 0 || !scan_lets_write(sweep->scan, folder) ||
        fstatat(entry->folder_fd, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        g_hash_table_contains(sweep->scan->repositories, file_identity(&status).text) ||
        is_empty_placeholder(entry, &status))
        return WALK_PASS;
    g_autofree char *name = g_strdup_printf(".git-disabled-%.8s", id_random().text);
    bool renamed = rename_in(entry->folder_fd, entry->name, name) == 0;
    g_string_append_printf(
        sweep->notes, "[A sandboxed command may not create %s. It %s %s.]\n", entry->path,
        renamed ? "was renamed to" : "could not be renamed:", renamed ? name : g_strerror(errno));
    return WALK_PASS;
}

static void on_unreadable(void *context, const char *path)
{
    struct sweep *sweep = context;
    if (scan_lets_write(sweep->scan, path))
        g_string_append_printf(
            sweep->notes, "[%s cannot be checked for a .git, and is hidden from now on.]\n", path);
}

void new_repositories_disable(const struct scan *scan, GString *notes)
{
    /* With no wait hook: an interrupted command is checked too. */
    struct time_limit time_limit = {.deadline_ms = clock_monotonic_ms() + SWEEP_MS_MAX};
    struct walk walk = {on_entry, on_unreadable, &(struct sweep){scan, notes}, &time_limit};
    struct texts paths = policy_paths(scan->policy, scan->arena);
    EACH (path, paths) {
        bool is_top =
            scan_lets_write(scan, *path) && !scan_lets_write(scan, path_parent(*path, scan->arena));
        if (is_top && !tree_index_walk(&walk, *path))
            g_string_append_printf(notes, "[%s is too large to check for a new .git.]\n", *path);
    }
}
