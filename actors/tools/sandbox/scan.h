/* scan.h - looks through the workspace as it is now, and makes the policy for one tool call. */
#ifndef ACTORS_TOOLS_SANDBOX_SCAN_H
#define ACTORS_TOOLS_SANDBOX_SCAN_H
#include <sys/stat.h>

#include "actors/runtime/tool_context.h"
#include "actors/tools/sandbox/folder_walk.h"
#include "actors/tools/sandbox/path.h"
#include "actors/tools/sandbox/policy.h"

typedef struct scan {
    struct arena *arena; /* holds every path here and in the policy */
    struct policy *policy;
    const char *workspace;  /* resolved */
    const char *home;       /* resolved, or NULL */
    GHashTable *masks;      /* from a file_identity to the GBytes that are read in its place */
    GHashTable *work_trees; /* from the top of each to git's folder for it */
    /* The rest are sets. */
    GHashTable *named;        /* what sandbox.read and sandbox.write name outright */
    GHashTable *scripts;      /* the tool context's protected files, resolved */
    GHashTable *git_folders;  /* those of bare repositories too */
    GHashTable *git_configs;  /* those whose includes have been followed */
    GHashTable *writable;     /* the workspace and sandbox.write: where a model may have written */
    GHashTable *links;        /* symbolic links on the way to what is granted */
    GHashTable *fixed_links;  /* those on the way to what is restricted: they must not change */
    GHashTable *repositories; /* the file_identity of each .git */
    GHashTable *virtualenvs;
    GHashTable *sockets;
    bool repository_is_above; /* git's work tree is wider than the workspace */
} Scan;

/* NULL on failure, or when the time limit is reached. */
struct scan *scan_create(const struct tool_context *tool_context, const struct sandbox *sandbox,
                         struct time_limit *time_limit, struct error *err);
void scan_destroy(struct scan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scan, scan_destroy)

bool scan_lets_write(const struct scan *scan, const char *folder);

/* True for the HEAD of a folder that git could take for a repository, whatever that is called. */
bool entry_is_bare_head(const struct walk_entry *entry);

/* What is read in place of this file's content, or NULL. See credentials.h. */
GBytes *scan_mask(const struct scan *scan, const struct stat *status);

/* Whether a model could have made what is at this resolved path. */
bool scan_distrusts(const struct scan *scan, const char *path);
/* Whether a model could have made any symbolic link on the way to this path. */
bool scan_distrusts_links(const struct scan *scan, struct resolved_path resolved);

/* Makes the path readable if it exists, and is hidden only because nothing grants it. */
void scan_expose(struct scan *scan, struct resolved_path resolved);
/* Lets a command follow the symbolic links on the way to this path. */
void scan_keep_links(struct scan *scan, struct resolved_path resolved);

/* The same for all the names of one file. */
struct file_identity {
    char text[40];
};
struct file_identity file_identity(const struct stat *status);
#endif
