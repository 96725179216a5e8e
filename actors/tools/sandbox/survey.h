/* survey.h - looks through the workspace as it is now, and makes the policy for one tool call. */
#ifndef ACTORS_TOOLS_SANDBOX_SURVEY_H
#define ACTORS_TOOLS_SANDBOX_SURVEY_H
#include <sys/stat.h>

#include "actors/tools/sandbox/path.h"
#include "actors/tools/sandbox/policy.h"
#include "actors/tools/sandbox/walk.h"
#include "actors/tools/tool.h"

typedef struct survey {
    struct arena *arena; /* holds every path here and in the policy */
    struct policy *policy;
    const char *workspace;  /* resolved */
    const char *home;       /* resolved, or NULL */
    GHashTable *masks;      /* from a file_identity to the GBytes that are read in its place */
    GHashTable *work_trees; /* from the top of each to git's folder for it */
    /* The rest are sets. */
    GHashTable *named;        /* what sandbox.read and sandbox.write name outright */
    GHashTable *scripts;      /* the site's protected files, resolved */
    GHashTable *git_folders;  /* those of bare repositories too */
    GHashTable *git_configs;  /* those whose includes have been followed */
    GHashTable *writable;     /* the workspace and sandbox.write: where a model may have written */
    GHashTable *links;        /* symbolic links on the way to what is granted */
    GHashTable *fixed_links;  /* those on the way to what is restricted: they must not change */
    GHashTable *repositories; /* the file_identity of each .git */
    GHashTable *virtualenvs;
    GHashTable *sockets;
} Survey;

/* NULL on failure, or when patience runs out. */
struct survey *survey_take(const struct site *site, const struct sandbox *sandbox,
                           struct patience *patience, struct error *err);
void survey_destroy(struct survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, survey_destroy)

bool survey_lets_write(const struct survey *survey, const char *folder);

/* What is read in place of this file's content, or NULL. See credentials.h. */
GBytes *survey_mask(const struct survey *survey, const struct stat *status);

/* Whether a model could have made what is at this resolved path. */
bool survey_distrusts(const struct survey *survey, const char *path);
/* Whether a model could have chosen where this route leads. */
bool survey_distrusts_route(const struct survey *survey, struct route route);

/* Makes what exists at the route's end readable, if it is hidden only for want of a grant. */
void survey_reveal(struct survey *survey, struct route route);
/* Lets a command follow the route's links. */
void survey_keep_links(struct survey *survey, struct route route);

/* The same for all the names of one file. */
struct file_identity {
    char text[40];
};
struct file_identity file_identity(const struct stat *status);
#endif
