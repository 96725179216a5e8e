/* workspace_check.h - which folders may be a workspace. */
#ifndef ACTORS_TOOLS_SANDBOX_WORKSPACE_CHECK_H
#define ACTORS_TOOLS_SANDBOX_WORKSPACE_CHECK_H
#include "common/base/error.h"

/* Refuses a workspace that holds the home directory, or is inside the state directory. */
int workspace_check(const char *workspace, const char *state_directory, struct error *err);
#endif
