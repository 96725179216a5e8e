/* system.h - what every confined command may read, beside the workspace. */
#ifndef ACTORS_TOOLS_SANDBOX_SYSTEM_H
#define ACTORS_TOOLS_SANDBOX_SYSTEM_H
#include "actors/tools/sandbox/scan.h"

/* Exposes the system's programs, libraries and public settings. -1 when the time limit is
 * reached. */
int system_expose(struct scan *scan, struct time_limit *time_limit, struct error *err);

/* Exposes the folders on PATH, and what their programs need to run. */
void toolchain_expose(struct scan *scan, struct time_limit *time_limit);
#endif
