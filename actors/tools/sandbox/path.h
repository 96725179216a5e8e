/* path.h - absolute paths, and where they really lead. */
#ifndef ACTORS_TOOLS_SANDBOX_PATH_H
#define ACTORS_TOOLS_SANDBOX_PATH_H
#include "common/base/limits.h"
#include "common/protocol/shape.h"

/* As many as the kernel follows. */
#define PATH_LINKS_MAX 40
#define PATH_FILE_BYTES_MAX (16 * KIB)

struct resolved_path {
    /* With no link, "." or ".." in it. It need not exist. NULL for a loop of links. */
    const char *end;
    /* Where the symbolic links on the way are, each resolved but for its own name. */
    struct texts links;
};

struct resolved_path path_resolve(const char *path, struct arena *arena);

/* Whether path is the folder or lies under it, going by the text alone. */
bool path_holds(const char *folder, const char *path);

const char *path_name(const char *path);
const char *path_parent(const char *path, struct arena *arena);
const char *path_join(const char *folder, const char *name, struct arena *arena);

/* The keys of a table of paths, every folder before what it holds. */
struct texts paths_sorted(GHashTable *table, struct arena *arena);

/* The names in a folder; none if it cannot be read. */
struct texts path_children(const char *folder, struct arena *arena);

/* The text of a regular file of at most PATH_FILE_BYTES_MAX, or NULL. Never blocks. */
const char *path_read(const char *file, struct arena *arena);

/* The path that follows `key` at the start of a line in such a file, taken from the file's folder
 * if it is relative. NULL if there is none. */
const char *path_from_file(const char *file, const char *key, struct arena *arena);

/* HOME, or NULL if it is unset, relative or the root. */
const char *path_home(void);
#endif
