/* credentials.h - masks the credentials that a workspace and its repositories hold.
 *
 * A masked file is read-only, and is read as a copy without its credentials. That may be an empty
 * copy, which trips fewer programs than a file that cannot be opened. */
#ifndef ACTORS_TOOLS_SANDBOX_CREDENTIALS_H
#define ACTORS_TOOLS_SANDBOX_CREDENTIALS_H
#include "actors/tools/sandbox/scan.h"

/* Masks the file if it is a well-known place for a credential, and holds one. */
void credentials_mask_file(struct scan *scan, const char *path);

/* Masks the configuration and logs in git's own folder, with those of its submodules and worktrees,
 * and the files that the configuration names. False when the time limit is reached. */
bool credentials_mask_repository(struct scan *scan, const char *git_folder,
                                 struct time_limit *time_limit);

/* Makes git take tracked files that are masked or hidden as unchanged. Otherwise `git status` would
 * list them, and `git diff` would print their credentials as removed lines. Call it last. */
void credentials_mask_indexes(struct scan *scan);
#endif
