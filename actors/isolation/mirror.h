/* mirror.h - covers a git workspace with a private copy of itself, in this mount namespace. */
#ifndef ACTORS_ISOLATION_MIRROR_H
#define ACTORS_ISOLATION_MIRROR_H
#include "actors/runtime/tool_context.h"

struct mirror {
    const char *top;          /* of the repository's work tree */
    const char *exclude_file; /* the repository's own ignore rules, which need not exist */
    struct texts files;       /* those that git does not ignore, as absolute paths */
};

/* Fails unless git can tell which of the workspace's files are the project's. */
int mirror_check(const char *workspace, struct error *err);

/* The workspace's path must be resolved. The copy is kept in `storage`, an empty folder. Ignored
 * folders and git's own are not copied: they show through, and what is written in them stays in the
 * copy. */
int mirror_mount(const struct tool_context *place, const char *storage, struct mirror *mirror,
                 struct arena *arena, struct error *err);
#endif
