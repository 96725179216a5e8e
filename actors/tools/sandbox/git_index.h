/* git_index.h - edits a copy of git's index, whose layout is in gitformat-index(5). No I/O. */
#ifndef ACTORS_TOOLS_SANDBOX_GIT_INDEX_H
#define ACTORS_TOOLS_SANDBOX_GIT_INDEX_H
#include <glib.h>
#include <stdbool.h>
#include <time.h>

struct index_edit {
    /* A set of paths from the top of the work tree, for `git update-index --assume-unchanged`. */
    GHashTable *unchanged;
    /* git tells from the index's own time which files it must compare by content, since they may
     * have changed within that second. A copy has a later time, so it must mark them instead. */
    time_t written;
    bool (*may_have_changed)(void *context, const char *path);
    void *context;
    const char *visible; /* if set, every path without this prefix is marked as unchanged too */
};

/* False, with nothing changed, if none of `unchanged` is tracked or this is not an index. */
bool git_index_edit(GString *index, const struct index_edit *edit);
#endif
