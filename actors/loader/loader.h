/* loader.h - the state of one load, which each part of the file adds to in turn. */
#ifndef ACTORS_LOADER_LOADER_H
#define ACTORS_LOADER_LOADER_H
#include <jansson.h>

#include "actors/loader/pipeline_options.h"
#include "actors/loader/tree.h"

typedef struct loader {
    struct source source; /* its arena holds everything below, and lasts for the load */
    const struct pipeline_options *options;
    const char *directory; /* where relative paths start: absolute, or for a fleet from "." */
    GTree *secrets;        /* the names of the variables that hold secrets */
    GTree *expected;       /* the names in any `env` that are set */
    GTree *providers;      /* name to struct provider */
    GTree *rates;          /* provider/model to its price; see prices.c */
    GTree *scripts;        /* a path to the script in that file; see script_file.c */
    GTree *agents;         /* name to struct agent */
    GTree *tools;          /* name to struct tool, the built-in ones too */
    GTree *protected;      /* the paths of what the file's commands run */
    GTree *templates;      /* an agent's name to its templates; see templates.c */
    GTree *members;        /* a sub-pipeline's name to the struct pipeline of its file */
    const struct node *root;
    /* Only its agents are set: copies of the file's own, each followed by its members. */
    struct pipeline everyone;
    struct loader *outer; /* of the file that includes this one, or NULL */
    /* In the outermost loader: those of all the files, its own first, and the sum of their sizes.
     */
    GPtrArray *files;
    size_t file_bytes;
    struct input_list inputs;
    json_t *price_file; /* NULL until a price is needed from it */
} Loader;

struct loader *loader_create(const char *path, const struct pipeline_options *options,
                             struct error *err);
/* For a file that is a sub-pipeline. The outermost loader owns the result. They share the arena,
 * the secrets, the expected variables and the protected files. */
struct loader *loader_include(struct loader *outer, const struct source *source);
struct loader *loader_outermost(struct loader *loader);
void loader_destroy(struct loader *loader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loader, loader_destroy)

#define loader_new(loader, type, count) arena_new((loader)->source.arena, type, (count))
#define loader_quote(loader, text) source_quote(&(loader)->source, (text))
/* Sets the error at the node's line, and is -1. */
#define loader_fail(loader, node, ...)                                                             \
    (source_fail(&(loader)->source, (node)->line, __VA_ARGS__), -1)

/* NULL if it is not set. */
const char *loader_getenv(const struct loader *loader, const char *variable);

/* NULL adds nothing. */
void loader_add_secret(struct loader *loader, const char *variable);

/* The provider, tool or agent (`what`) with this name. If the tree has none: NULL, and an error at
 * the node that suggests the nearest. */
void *loader_find(struct loader *loader, const struct node *node, GTree *tree, const char *what,
                  const char *name);

/* Fails at a node whose text names none of the file's agents, which need not have been read. */
int loader_fail_unknown_agent(struct loader *loader, const struct node *node);

/* One key of an agent that the file defines. NULL if that is left out, or is null. */
const struct node *loader_agent_key(const struct loader *loader, const char *agent,
                                    const char *key);

/* Fails if a pipeline may not have this many participants. */
int loader_check_count(struct loader *loader, const struct node *node, size_t count);

/* Fails if this many packed bytes are more than a pipeline may have. */
int loader_check_size(struct loader *loader, const struct node *node, size_t bytes);
#endif
