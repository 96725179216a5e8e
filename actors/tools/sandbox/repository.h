/* repository.h - the git repository that a workspace belongs to, wherever its data lies: above the
 * workspace, or behind the .git file of a worktree, a submodule or a separate git folder. */
#ifndef ACTORS_TOOLS_SANDBOX_REPOSITORY_H
#define ACTORS_TOOLS_SANDBOX_REPOSITORY_H
#include "actors/tools/sandbox/scan.h"

/* Every path is resolved, and is NULL if the workspace is in no repository. */
struct repository {
    const char *top;           /* of the work tree: the workspace, or a folder above it */
    const char *git_folder;    /* has the index and HEAD */
    const char *common_folder; /* has the objects and the configuration; differs for a worktree */
};

/* A repository of the whole home directory does not count. */
struct repository repository_find(struct scan *scan);

/* Lets a command read the repository's data, with its credentials masked, and none of the work tree
 * outside the workspace. */
int repository_expose(struct scan *scan, struct time_limit *time_limit, struct error *err);
#endif
