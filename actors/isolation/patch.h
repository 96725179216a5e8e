/* patch.h - applies an isolated step's patch to a workspace. */
#ifndef ACTORS_ISOLATION_PATCH_H
#define ACTORS_ISOLATION_PATCH_H
#include "actors/tools/sandbox/scan.h"

/* Changes every file that the patch names, or none. It refuses a patch that names a file which a
 * model could not write. Returns a summary in the arena, which starts with the name; or NULL. */
const char *patch_apply(const struct tool_context *place, const char *name, struct bytes patch,
                        struct arena *arena, struct error *err);

/* The workspace's rules, for patch_may_change. NULL on failure. */
struct scan *patch_scan(const struct tool_context *place, struct error *err);
/* The path is absolute. */
bool patch_may_change(const struct scan *scan, const char *path);
#endif
