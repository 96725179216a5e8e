/* new_repositories.h - no mount can keep a name from being made in any folder at all, so a .git
 * below the top of the workspace is dealt with after the command. */
#ifndef ACTORS_TOOLS_SANDBOX_NEW_REPOSITORIES_H
#define ACTORS_TOOLS_SANDBOX_NEW_REPOSITORIES_H
#include "actors/tools/sandbox/scan.h"

/* Renames each .git that the survey did not see, so that git ignores it. Nothing is deleted: it
 * may be the user's. Appends a line to `notes` for each. */
void new_repositories_disable(const struct scan *scan, GString *notes);
#endif
