/* new_repositories.h - a command could create a .git whose hooks the user would later run. Mounts
 * cannot forbid a name in every folder, so one below the top of the workspace is disabled after the
 * command ends. So is a bare repository, which git obeys under any name and which a file tool or a
 * patch could lay out too. */
#ifndef ACTORS_TOOLS_SANDBOX_NEW_REPOSITORIES_H
#define ACTORS_TOOLS_SANDBOX_NEW_REPOSITORIES_H
#include "actors/tools/sandbox/scan.h"

/* Renames each .git, and the HEAD of each bare repository, that the scan before the change did not
 * see, so that git ignores it. Nothing is deleted, since it may be the user's. Appends a line to
 * `notes` for each. */
void new_repositories_disable(const struct scan *scan, GString *notes);

/* False if writing a file at this path cannot turn a folder into a bare repository. */
bool path_may_complete_repository(const char *path);
#endif
