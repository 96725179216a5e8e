#include "actors/tools/sandbox/workspace_check.h"

#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "actors/tools/sandbox/path.h"

#define REMEDY "start from a project's folder, or name one with --workspace"

static bool holds(const char *folder, const char *path, struct arena *arena)
{
    if (!folder || !path || !g_path_is_absolute(path))
        return false;
    const char *outer = path_resolve(folder, arena).end;
    const char *inner = path_resolve(path, arena).end;
    return outer && inner && path_holds(outer, inner);
}

int workspace_check(const char *workspace, const char *state_directory, struct error *err)
{
    g_autoptr(Arena) arena = arena_create();
    struct stat status;
    if (stat(workspace, &status) < 0)
        return error_set_errno(err, "workspace %s", workspace);
    if (!S_ISDIR(status.st_mode))
        return error_set(err, "the workspace %s is not a folder; " REMEDY, workspace);

    /* The account's own counts too: its keys are there, wherever HOME points. */
    struct passwd entry, *account = NULL;
    char strings[4 * KIB];
    getpwuid_r(geteuid(), &entry, strings, sizeof strings, &account);
    if (holds(workspace, "/", arena) || holds(workspace, path_home(), arena) ||
        (account && holds(workspace, account->pw_dir, arena)))
        return error_set(
            err, "the workspace %s holds the home directory, which tools must not see; " REMEDY,
            workspace);
    if (holds(state_directory, workspace, arena))
        return error_set(err, "the workspace %s is inside troupe's state directory; " REMEDY,
                         workspace);
    return 0;
}
