/* git_index.h - edits a copy of git's index, whose layout is in gitformat-index(5). No I/O. */
#ifndef ACTORS_TOOLS_SANDBOX_GIT_INDEX_H
#define ACTORS_TOOLS_SANDBOX_GIT_INDEX_H
#include <glib.h>
#include <stdbool.h>

/* Does what `git update-index --assume-unchanged` does, for those of `paths` (a set of paths from
 * the top of the work tree) that are tracked. False if none is, or if this is not an index. */
bool git_index_assume_unchanged(GString *index, GHashTable *paths);
#endif
