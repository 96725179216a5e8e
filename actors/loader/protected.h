/* protected.h - finds the files that the author's commands run, which no model may change. */
#ifndef ACTORS_LOADER_PROTECTED_H
#define ACTORS_LOADER_PROTECTED_H
#include "actors/loader/map_keys.h"

/* Adds to loader->protected. An absolute path must be a regular file now. A relative one starts
 * from the workspace, which is not known yet, so it may turn out to name nothing. */
void protect_path(struct loader *loader, const char *path);
/* Each argument that may be run as a script, also within a shell's text. */
void protect_scripts(struct loader *loader, struct texts argv);
#endif
