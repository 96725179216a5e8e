#include "actors/tools/sandbox/new_repositories.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "actors/tools/sandbox/placeholders.h"
#include "common/clock.h"
#include "common/id.h"

#define SWEEP_MS_MAX 30000

struct sweep {
    const struct survey *survey;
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

static enum walk_step on_entry(void *context, const struct walk_entry *entry)
{
    struct sweep *sweep = context;
    struct stat status;
    if (!name_is_git(entry->name))
        return WALK_ENTER;
    g_autofree char *folder = g_path_get_dirname(entry->path);
    /* The command could not make the one at the top, so that is the user's. */
    if (strcmp(folder, sweep->survey->workspace) == 0 ||
        !survey_lets_write(sweep->survey, folder) ||
        fstatat(entry->folder_fd, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        g_hash_table_contains(sweep->survey->repositories, file_identity(&status).text) ||
        is_empty_placeholder(entry, &status))
        return WALK_PASS;
    g_autofree char *name = g_strdup_printf(".git-disabled-%.8s", id_random().text);
    bool renamed = rename_in(entry->folder_fd, entry->name, name) == 0;
    g_string_append_printf(
        sweep->notes, "[A sandboxed command may not create %s. It %s %s.]\n", entry->path,
        renamed ? "was renamed to" : "could not be renamed:", renamed ? name : g_strerror(errno));
    return WALK_PASS;
}

static void on_sealed(void *context, const char *path)
{
    struct sweep *sweep = context;
    if (survey_lets_write(sweep->survey, path))
        g_string_append_printf(
            sweep->notes, "[%s cannot be checked for a .git, and is hidden from now on.]\n", path);
}

void new_repositories_disable(const struct survey *survey, GString *notes)
{
    /* With no vigil: an interrupted command is checked too. */
    struct patience patience = {.deadline_ms = clock_monotonic_ms() + SWEEP_MS_MAX};
    struct walk walk = {on_entry, on_sealed, &(struct sweep){survey, notes}, &patience};
    struct texts paths = policy_paths(survey->policy, survey->arena);
    EACH (path, paths) {
        bool is_top = survey_lets_write(survey, *path) &&
                      !survey_lets_write(survey, path_parent(*path, survey->arena));
        if (is_top && !walk_path(&walk, *path))
            g_string_append_printf(notes, "[%s is too large to check for a new .git.]\n", *path);
    }
}
