#include "actors/tools/sandbox/repository.h"

#include <string.h>
#include <unistd.h>

#include "actors/tools/sandbox/credentials.h"
#include "actors/tools/sandbox/placeholders.h"

/* As many as git follows. */
#define ALTERNATES_DEPTH_MAX 5

static const char *resolve(const char *path, struct arena *arena)
{
    return path ? path_resolve(path, arena).end : NULL;
}

static bool has(const char *folder, const char *name, struct arena *arena)
{
    return g_file_test(path_join(folder, name, arena), G_FILE_TEST_EXISTS);
}

/* A .git file can name any folder, such as another project's repository. So the folder must name
 * this work tree in turn, or be one that was made for a work tree and has none beside it. */
static bool belongs_to(const char *git_folder, const char *top, struct arena *arena)
{
    const char *back = path_from_file(path_join(git_folder, "gitdir", arena), "", arena);
    if (back)
        return g_str_equal(path_name(path_parent(git_folder, arena)), "worktrees") &&
               g_strcmp0(resolve(back, arena), path_join(top, ".git", arena)) == 0;
    const char *config = path_join(git_folder, "config", arena);
    back = path_from_file(config, "\tworktree =", arena);
    if (back)
        return g_strcmp0(resolve(back, arena), top) == 0;
    return !name_is_git(path_name(git_folder)) && has(git_folder, "index", arena);
}

static struct repository repository_at(struct scan *scan, const char *top)
{
    struct arena *arena = scan->arena;
    const char *git = path_join(top, ".git", arena);
    const char *named = path_from_file(git, "gitdir:", arena);
    struct resolved_path own = path_resolve(named ? named : git, arena);
    if (!own.end || !has(own.end, "HEAD", arena))
        return (struct repository){0};
    if (!g_str_equal(own.end, git) && !path_holds(scan->workspace, own.end) &&
        (scan_distrusts(scan, own.end) || !belongs_to(own.end, top, arena)))
        return (struct repository){0};
    scan_keep_links(scan, own);
    bool is_worktree = has(own.end, "commondir", arena) && belongs_to(own.end, top, arena);
    const char *common = is_worktree ? path_parent(path_parent(own.end, arena), arena) : own.end;
    return has(common, "objects", arena) ? (struct repository){top, own.end, common}
                                         : (struct repository){0};
}

struct repository repository_find(struct scan *scan)
{
    for (const char *top = scan->workspace;
         !g_str_equal(top, "/") && !(scan->home && path_holds(top, scan->home));
         top = path_parent(top, scan->arena)) {
        struct stat status;
        if (lstat(path_join(top, ".git", scan->arena), &status) < 0 || is_placeholder(&status))
            continue;
        /* As in git: another user's repository above the workspace could run their programs. */
        if (top != scan->workspace && status.st_uid != geteuid())
            break;
        return repository_at(scan, top);
    }
    return (struct repository){0};
}

/* A clone made with --shared or --reference borrows another repository's objects. */
static void expose_alternates(struct scan *scan, const char *objects, int depth)
{
    const char *text = path_read(path_join(objects, "info/alternates", scan->arena), scan->arena);
    g_auto(GStrv) lines = g_strsplit(text && depth < ALTERNATES_DEPTH_MAX ? text : "", "\n", -1);
    for (char **line = lines; *line && **line; line++) {
        struct resolved_path other = path_resolve(
            path_join(g_path_is_absolute(*line) ? "/" : objects, *line, scan->arena), scan->arena);
        if (!other.end || !g_str_equal(path_name(other.end), "objects") ||
            !has(other.end, "../HEAD", scan->arena) ||
            policy_access(scan->policy, other.end, true) != ACCESS_HIDDEN)
            continue;
        scan_expose(scan, other);
        expose_alternates(scan, other.end, depth + 1);
    }
}

/* Without these, git would not find the repository, or would list ignored files as new. */
static void expose_files_above(struct scan *scan, const char *top)
{
    static const char *const names[] = {".gitignore", ".gitattributes"};
    scan_expose(scan, path_resolve(path_join(top, ".git", scan->arena), scan->arena));
    for (const char *folder = scan->workspace; !g_str_equal(folder, top);) {
        folder = path_parent(folder, scan->arena);
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
            struct resolved_path file =
                path_resolve(path_join(folder, names[i], scan->arena), scan->arena);
            if (!file.links.count && g_file_test(file.end, G_FILE_TEST_IS_REGULAR))
                scan_expose(scan, file);
        }
    }
}

int repository_expose(struct scan *scan, struct time_limit *time_limit, struct error *err)
{
    struct repository repository = repository_find(scan);
    if (!repository.top)
        return 0;
    const char *common = repository.common_folder;
    expose_alternates(scan, path_join(common, "objects", scan->arena), 0);
    if (path_holds(scan->workspace, common))
        return 0;
    scan_expose(scan, path_resolve(common, scan->arena));
    expose_files_above(scan, repository.top);
    scan->repository_is_above = repository.top != scan->workspace;
    g_hash_table_insert(scan->work_trees, (void *)repository.top, (void *)repository.git_folder);
    if (!credentials_mask_repository(scan, common, time_limit))
        return error_set(err, "%s is too large to check for credentials", common);
    return 0;
}
