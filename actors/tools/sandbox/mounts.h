/* mounts.h - a policy as bubblewrap's arguments: one mount wherever its decision changes. */
#ifndef ACTORS_TOOLS_SANDBOX_MOUNTS_H
#define ACTORS_TOOLS_SANDBOX_MOUNTS_H
#include "actors/tools/sandbox/placeholders.h"
#include "actors/tools/sandbox/scan.h"

/* bubblewrap's time grows with the square of their number. */
#define MOUNTS_MAX 1000

/* Appends to `arguments` strings that live as long as the scan, whose policy it tightens. Appends
 * to `data` the GBytes of each masked file, in the order of the launcher's descriptors. /tmp is
 * `tmp_folder`, or in memory if that is NULL. */
int mounts_add(GPtrArray *arguments, GPtrArray *data, struct scan *scan, const char *tmp_folder,
               int64_t tmp_bytes, struct placeholders *placeholders, struct error *err);

#define ADD_ARGUMENTS(arguments, ...)                                                              \
    add_arguments((arguments), (const char *[]){__VA_ARGS__, NULL})
void add_arguments(GPtrArray *arguments, const char *const *words);
#endif
