#include "actors/loader/loader.h"

#include <string.h>

#include "actors/loader/nearest.h"
#include "common/base/each.h"
#include "common/base/limits.h"

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static struct loader *create(struct source source, const struct pipeline_options *options,
                             struct loader *outer)
{
    struct loader *loader = g_new(struct loader, 1);
    *loader = (struct loader){
        .source = source,
        .options = options,
        .outer = outer,
        .secrets = outer ? g_tree_ref(outer->secrets) : g_tree_new(compare_names),
        .expected = outer ? g_tree_ref(outer->expected) : g_tree_new(compare_names),
        .protected = outer ? g_tree_ref(outer->protected) : g_tree_new(compare_names),
        .providers = g_tree_new(compare_names),
        .rates = g_tree_new(compare_names),
        .scripts = g_tree_new(compare_names),
        .agents = g_tree_new(compare_names),
        .templates = g_tree_new(compare_names),
        .tools = g_tree_new(compare_names),
        .members = g_tree_new(compare_names),
        .files = outer ? NULL : g_ptr_array_new(),
    };
    g_ptr_array_add(loader_outermost(loader)->files, loader);
    return loader;
}

struct loader *loader_create(const char *path, const struct pipeline_options *options,
                             struct error *err)
{
    return create((struct source){.path = path, .arena = arena_create(), .err = err}, options,
                  NULL);
}

struct loader *loader_include(struct loader *outer, const struct source *source)
{
    return create(*source, outer->options, outer);
}

struct loader *loader_outermost(struct loader *loader)
{
    while (loader->outer)
        loader = loader->outer;
    return loader;
}

void loader_destroy(struct loader *loader)
{
    if (!loader)
        return;
    g_autoptr(GPtrArray) files = loader->files;
    g_autoptr(Arena) arena = loader->source.arena;
    EACH_IN (struct loader, file, files) {
        GTree *trees[] = {file->protected, file->tools,     file->templates, file->agents,
                          file->rates,     file->providers, file->secrets,   file->members,
                          file->expected,  file->scripts};
        for (size_t i = 0; i < G_N_ELEMENTS(trees); i++)
            g_tree_unref(trees[i]);
        json_decref(file->price_file);
        g_free(file);
    }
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

int loader_fail_unknown_agent(struct loader *loader, const struct node *node)
{
    struct nearest nearest = {.word = node->text};
    EACH (agent, node_member(loader->root, "agents")->children)
        nearest_offer(&nearest, agent->key);
    return loader_fail(loader, node, "unknown agent %s; %s (or define it under agents)",
                       loader_quote(loader, node->text),
                       nearest_advice(&nearest, loader->source.arena));
}

const struct node *loader_agent_key(const struct loader *loader, const char *agent, const char *key)
{
    const struct node *node =
        node_member(node_member(node_member(loader->root, "agents"), agent), key);
    return node && !node_is_null(node) ? node : NULL;
}

int loader_check_count(struct loader *loader, const struct node *node, size_t count)
{
    if (count <= PIPELINE_AGENTS_MAX)
        return 0;
    return loader_fail(loader, node, "the pipeline has more than %d participants; split it",
                       PIPELINE_AGENTS_MAX);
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
