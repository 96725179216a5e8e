/* new_repositories.h - a command could create a .git whose hooks the user would later run. Mounts
 * cannot forbid a name in every folder, so one below the top of the workspace is disabled after the
 * command ends. */
#ifndef ACTORS_TOOLS_SANDBOX_NEW_REPOSITORIES_H
#define ACTORS_TOOLS_SANDBOX_NEW_REPOSITORIES_H
#include "actors/tools/sandbox/scan.h"

/* Renames each .git that the scan before the command did not see, so that git ignores it. Nothing
 * is deleted, since it may be the user's. Appends a line to `notes` for each. */
void new_repositories_disable(const struct scan *scan, GString *notes);
#endif
