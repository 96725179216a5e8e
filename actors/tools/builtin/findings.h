/* findings.h - what list_files and search_files share: which paths count, and a bounded result. */
#ifndef ACTORS_TOOLS_BUILTIN_FINDINGS_H
#define ACTORS_TOOLS_BUILTIN_FINDINGS_H
#include "actors/tools/builtin/files.h"

struct findings {
    struct file_call *call;
    const char *glob; /* or NULL */
    size_t count;
    bool is_full;
};

/* Whether a path under the call's folder is hidden, or is among git's own files. */
bool findings_exclude(const struct findings *findings, const char *path, bool is_folder);

bool findings_fit_glob(const struct findings *findings, const char *path);

/* Appends a line of the path and the rest, or sets is_full. */
void findings_add(struct findings *findings, const char *path, const char *rest);
#endif
