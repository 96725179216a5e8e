#include "actors/loader/loader.h"

#include <string.h>

#include "actors/loader/nearest.h"
#include "common/base/limits.h"

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

struct loader *loader_create(const char *path, const struct pipeline_options *options,
                             struct error *err)
{
    struct loader *loader = g_new(struct loader, 1);
    *loader = (struct loader){
        .source = {.path = path, .arena = arena_create(), .err = err},
        .options = options,
        .secrets = g_tree_new(compare_names),
        .expected = g_tree_new(compare_names),
        .providers = g_tree_new(compare_names),
        .rates = g_tree_new(compare_names),
        .agents = g_tree_new(compare_names),
        .templates = g_tree_new(compare_names),
        .tools = g_tree_new(compare_names),
        .protected = g_tree_new(compare_names),
    };
    return loader;
}

void loader_destroy(struct loader *loader)
{
    if (!loader)
        return;
    json_decref(loader->price_file);
    g_tree_unref(loader->protected);
    g_tree_unref(loader->tools);
    g_tree_unref(loader->templates);
    g_tree_unref(loader->agents);
    g_tree_unref(loader->rates);
    g_tree_unref(loader->providers);
    g_tree_unref(loader->secrets);
    g_tree_unref(loader->expected);
    arena_destroy(loader->source.arena);
    g_free(loader);
}

const char *loader_getenv(const struct loader *loader, const char *variable)
{
    return g_environ_getenv((char **)loader->options->environment, variable);
}

void loader_add_secret(struct loader *loader, const char *variable)
{
    if (variable)
        g_tree_insert(loader->secrets, (char *)variable, (char *)variable);
}

void *loader_find(struct loader *loader, const struct node *node, GTree *tree, const char *what,
                  const char *name)
{
    void *value = g_tree_lookup(tree, name);
    if (value)
        return value;
    struct nearest nearest = {.word = name};
    for (GTreeNode *at = g_tree_node_first(tree); at; at = g_tree_node_next(at))
        nearest_offer(&nearest, g_tree_node_key(at));
    source_fail(&loader->source, node->line, "unknown %s %s; %s (or define it under %ss)", what,
                loader_quote(loader, name), nearest_advice(&nearest, loader->source.arena), what);
    return NULL;
}

int loader_check_size(struct loader *loader, const struct node *node, size_t bytes)
{
    if (bytes <= PIPELINE_BYTES_MAX)
        return 0;
    return loader_fail(loader, node,
                       "with its defaults filled in, the pipeline is larger than the limit of "
                       "%zu MiB; split it",
                       PIPELINE_BYTES_MAX / MIB);
}
