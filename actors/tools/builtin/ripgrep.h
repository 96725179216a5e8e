/* ripgrep.h - asks ripgrep which files git does not ignore, and which of their lines match.
 *
 * ripgrep knows nothing of the policy, so only names and line numbers are taken from it. The caller
 * checks each name, and reads the text itself. */
#ifndef ACTORS_TOOLS_BUILTIN_RIPGREP_H
#define ACTORS_TOOLS_BUILTIN_RIPGREP_H
#include "actors/tools/builtin/files.h"

struct ripgrep_query {
    const char *pattern; /* NULL to list files */
    bool ignores_case;
    const char *extension; /* or NULL: only files with this one are of interest */
    bool includes_ignored;
    bool includes_dependencies; /* node_modules, __pycache__ and virtualenvs below the folder */
    /* Takes an absolute path, and a line number or 0. False ends the query. */
    bool (*found)(void *context, const char *path, size_t line);
    void *context;
};

bool ripgrep_is_installed(void);

/* Looks under the call's path, which is a folder. Matches come in the order of their paths. It
 * passes over any .git below that folder. */
int ripgrep_run(struct file_call *call, const struct ripgrep_query *query);

/* 1 if ignore files leave nothing of the call's folder, as when it is itself ignored. */
int ripgrep_ignores_folder(struct file_call *call);
#endif
