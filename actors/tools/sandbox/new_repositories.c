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
    bool renamed_git; /* under its new name it is a bare repository, so another walk is needed */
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

static bool is_new_git(const struct scan *scan, const struct walk_entry *entry, const char *folder)
{
    struct stat status;
    /* The command could not make the one at the top, so that is the user's. */
    return strcmp(folder, scan->workspace) != 0 &&
           fstatat(entry->folder_fd, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           !g_hash_table_contains(scan->repositories, file_identity(&status).text) &&
           !is_empty_placeholder(entry, &status);
}

static enum walk_action on_entry(void *context, const struct walk_entry *entry)
{
    struct sweep *sweep = context;
    const struct scan *scan = sweep->scan;
    bool is_git = name_is_git(entry->name);
    if (!is_git && !entry_is_bare_head(entry))
        return WALK_ENTER;
    g_autofree char *folder = g_path_get_dirname(entry->path);
    bool is_new = is_git ? is_new_git(scan, entry, folder)
                         : !g_hash_table_contains(scan->git_folders, folder);
    if (!is_new || !scan_lets_write(scan, folder))
        return WALK_PASS;
    g_autofree char *name =
        g_strdup_printf("%s-disabled-%.8s", is_git ? ".git" : "HEAD", id_random().text);
    bool renamed = rename_in(entry->folder_fd, entry->name, name) == 0;
    sweep->renamed_git |= is_git && renamed;
    g_string_append_printf(sweep->notes, "[%s %s. It %s %s.]\n",
                           is_git ? "A sandboxed command may not create"
                                  : "A model may not create a bare git repository, as with",
                           entry->path, renamed ? "was renamed to" : "could not be renamed:",
                           renamed ? name : g_strerror(errno));
    return WALK_PASS;
}

static void on_unreadable(void *context, const char *path)
{
    struct sweep *sweep = context;
    if (scan_lets_write(sweep->scan, path))
        g_string_append_printf(
            sweep->notes, "[%s cannot be checked for a .git, and is hidden from now on.]\n", path);
}

static bool sweep_tree(struct walk *walk, const char *root)
{
    struct sweep *sweep = walk->context;
    bool is_whole;
    do {
        sweep->renamed_git = false;
        is_whole = tree_index_walk(walk, root);
    } while (is_whole && sweep->renamed_git);
    return is_whole;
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
        if (is_top && !sweep_tree(&walk, *path))
            g_string_append_printf(notes, "[%s is too large to check for a new .git.]\n", *path);
    }
}

bool path_may_complete_repository(const char *path)
{
    return g_regex_match_simple("(^|/)(HEAD|objects|commondir)(/|$)", path, G_REGEX_RAW, 0);
}
