#include "actors/loader/pipeline_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "actors/loader/agents.h"
#include "actors/loader/budget_approve_notify.h"
#include "actors/loader/input_definitions.h"
#include "actors/loader/map_keys.h"
#include "actors/loader/named_file.h"
#include "actors/loader/pipeline_flow.h"
#include "actors/loader/prices.h"
#include "actors/loader/protected.h"
#include "actors/loader/providers.h"
#include "actors/loader/runners.h"
#include "actors/loader/sub_pipelines.h"
#include "actors/loader/targets.h"
#include "actors/loader/templates.h"
#include "actors/loader/tool_definitions.h"
#include "actors/loader/triggers.h"
#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/pipeline/pipeline.h"

/* The sections refer to each other, so they are read in our order and not the file's. */
struct sections {
    const char *name, *description;
    const struct triggers *triggers;
    const struct node *inputs, *task;
    const struct node *model;
    const struct node *providers;
    const struct node *prices;
    const struct node *tools;
    struct flow_nodes flow;
    const struct node *approve;
    const struct pipeline_budget *budget;
    const struct notify *notify;
};

static int read_name(struct loader *loader, const struct node *node, void *slot)
{
    return read_text(loader, node, slot) < 0 ? -1
                                             : check_name(loader, node, "pipeline", node->text);
}

#define AT(field) offsetof(struct sections, field)
static const struct map_key top_keys[] = {
    {"agents", read_node, AT(flow.agents)},
    {"name", read_name, AT(name)},
    {"description", read_text, AT(description)},
    {"triggers", read_triggers, AT(triggers)},
    {"inputs", read_node, AT(inputs)},
    {"task", read_node, AT(task)},
    {"model", read_node, AT(model)},
    {"providers", read_node, AT(providers)},
    {"prices", read_node, AT(prices)},
    {"tools", read_node, AT(tools)},
    {"steps", read_node, AT(flow.steps)},
    {"output_from", read_node, AT(flow.output_from)},
    {"intermediate_output_from", read_node, AT(flow.intermediate_output_from)},
    {"approve", read_node, AT(approve)},
    {"budget", read_budget, AT(budget), .reads_null = true},
    {"notify", read_notify, AT(notify)},
    {0},
};

/* Keys that start with x- are the user's own: a home for anchors. */
static struct node without_extensions(struct loader *loader, const struct node *root)
{
    struct node *kept = loader_new(loader, struct node, root->children.count);
    struct node top = *root;
    top.children = (struct node_list){kept, 0};
    EACH (member, root->children)
        if (member->key && !g_str_has_prefix(member->key, "x-"))
            kept[top.children.count++] = *member;
    return top;
}

static int read_sections(struct loader *loader, const struct node *root, struct sections *sections)
{
    struct node top = without_extensions(loader, root);
    if (map_keys_read(loader, &top, top_keys, "the pipeline", sections) < 0)
        return -1;
    const struct node *agents = sections->flow.agents;
    if (!agents || (agents->kind != NODE_SCALAR && !agents->children.count))
        return loader_fail(loader, agents ? agents : root,
                           "the pipeline has no participants; add one under \"agents\"");
    return 0;
}

/* For a fleet, the file's directory as a path from the worker's workspace. The workspace stands for
 * the current directory if the file is below that, and otherwise for the file's own directory. */
static const char *from_workspace(const char *directory, struct arena *arena)
{
    g_autofree char *here = realpath(".", NULL);
    size_t length = here ? strlen(here) : 0;
    bool is_below = length > 1 && g_str_has_prefix(directory, here) && directory[length] == '/';
    return arena_printf(arena, ".%s", is_below ? directory + length : "");
}

/* Sets loader->directory and pipeline->file. */
static int locate(struct loader *loader, struct pipeline *pipeline)
{
    struct arena *arena = loader->source.arena;
    g_autofree char *parent = g_path_get_dirname(loader->source.path);
    g_autofree char *base = g_path_get_basename(loader->source.path);
    g_autofree char *real = realpath(parent, NULL);
    /* /dev/stdin and a shell's <(...) have no directory of their own. */
    bool is_stream = real && (strcmp(real, "/dev") == 0 || g_str_has_prefix(real, "/proc/"));
    g_autofree char *directory = is_stream ? realpath(".", NULL) : g_strdup(real);
    if (!directory)
        return source_fail(&loader->source, 0, "cannot find its directory: %s", strerror(errno));
    g_autofree char *file = is_stream ? g_canonicalize_filename(loader->source.path, directory)
                                      : g_build_filename(directory, base, NULL);
    /* Replacing the invalid bytes would give another path, and so protect the wrong file. */
    if (!g_utf8_validate(directory, -1, NULL) || !g_utf8_validate(file, -1, NULL))
        return source_fail(&loader->source, 0,
                           "its name or its directory's is not UTF-8; rename or move it");
    bool for_fleet = loader->options->for_fleet;
    loader->directory = for_fleet ? from_workspace(directory, arena) : arena_text(arena, directory);
    if (for_fleet && loader->outer)
        loader->directory = arena_adopt(
            arena, g_path_get_dirname(named_file_on_worker(loader->outer, loader->source.path)));
    if (loader->options->text || loader->outer)
        return 0;
    pipeline->file = arena_text(arena, file);
    if (!is_stream)
        protect_path(loader,
                     for_fleet ? arena_printf(arena, "%s/%s", loader->directory, base) : file);
    return 0;
}

/* A file's name is not the user's choice of a pipeline name, so it is made to fit, not refused. */
static const char *default_name(struct loader *loader)
{
    g_autofree char *stem = g_path_get_basename(loader->source.path);
    char *dot = strrchr(stem, '.');
    if (dot && dot != stem)
        *dot = '\0';
    g_autofree char *name = text_line_for_terminal(stem);
    return arena_bytes(loader->source.arena, name, text_fit(name, NAME_BYTES_MAX));
}

static struct texts keys_of(struct loader *loader, GTree *tree)
{
    const char **names = loader_new(loader, const char *, (size_t)g_tree_nnodes(tree));
    size_t count = 0;
    for (GTreeNode *at = g_tree_node_first(tree); at; at = g_tree_node_next(at))
        names[count++] = g_tree_node_key(at);
    return (struct texts){names, count};
}

static int read_file(struct loader *loader, const struct pipeline_budget *of_run,
                     struct pipeline *pipeline);

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* A few small files that each include the next many times would make a vast pipeline. */
static int check_may_include(struct loader *loader, const struct node *named,
                             const struct source *file)
{
    int depth = 0;
    for (const struct loader *at = loader; at; at = at->outer, depth++)
        if ((at->outer || !at->options->text) && is_same_file(at->source.path, file->path))
            return loader_fail(loader, named, "%s would include itself, without end",
                               loader_quote(loader, file->path));
    if (depth > DELEGATION_DEPTH_MAX)
        return loader_fail(loader, named, "pipelines nest more than %d deep here; flatten them",
                           DELEGATION_DEPTH_MAX);
    struct loader *outermost = loader_outermost(loader);
    if (loader_check_count(loader, named, outermost->files->len) < 0)
        return -1;
    return loader_check_size(loader, named, outermost->file_bytes += strlen(file->text));
}

static int read_sub_pipelines(struct loader *loader, const struct node *agents,
                              const struct pipeline_budget *of_run)
{
    EACH (node, agents->children) {
        const struct node *named = node_member(node, "pipeline");
        if (!named)
            continue;
        const struct source *file = named_file_read(loader, &loader->source, named, named->text);
        if (!file || check_may_include(loader, named, file) < 0)
            return -1;
        struct loader *inner = loader_include(loader, file);
        struct pipeline included = {0};
        if (read_file(inner, of_run, &included) < 0 ||
            budget_and_notify_check_included(inner, &included, of_run) < 0 ||
            sub_pipeline_attach(loader, node, inner, &included) < 0)
            return -1;
    }
    return 0;
}

/* `of_run` is the outermost file's budget, for a loader that has an outer one. */
static int read_file(struct loader *loader, const struct pipeline_budget *of_run,
                     struct pipeline *pipeline)
{
    if (locate(loader, pipeline) < 0 || !(loader->root = tree_parse(&loader->source)))
        return -1;
    struct sections sections = {.name = default_name(loader)};
    if (read_sections(loader, loader->root, &sections) < 0 ||
        tools_read(loader, sections.tools) < 0 || providers_read(loader, sections.providers) < 0 ||
        tools_expand_urls(loader, sections.tools) < 0 || prices_read(loader, sections.prices) < 0 ||
        inputs_read(loader, sections.inputs, &pipeline->inputs) < 0 ||
        (sections.task && read_task(loader, sections.task, &pipeline->task) < 0) ||
        agents_read(loader, sections.flow.agents, sections.model) < 0 ||
        read_sub_pipelines(loader, sections.flow.agents, loader->outer ? of_run : sections.budget) <
            0 ||
        targets_describe(loader) < 0 || approve_read(loader, sections.approve) < 0 ||
        sub_pipelines_list_everyone(loader) < 0 || targets_check(loader) < 0 ||
        flow_read(loader, &sections.flow, pipeline) < 0)
        return -1;
    struct error why;
    if (sections.budget && pipeline_check_prices(pipeline, &why) < 0)
        return loader_fail(loader, node_member(loader->root, "budget"), "%s", why.text);
    pipeline->budget = sections.budget;
    pipeline->notify = sections.notify;
    pipeline->name = sections.name;
    pipeline->description = sections.description;
    pipeline->triggers = sections.triggers;
    return triggers_check(loader, pipeline);
}

const struct pipeline *pipeline_file_load(const char *path, const struct pipeline_options *options,
                                          struct arena *arena, struct error *err)
{
    g_autoptr(Loader) loader = loader_create(path, options, err);
    struct pipeline pipeline = {0};
    loader->source.text = options->text;
    if ((!options->text && source_read(&loader->source, PIPELINE_FILE_BYTES_MAX) < 0) ||
        read_file(loader, NULL, &pipeline) < 0)
        return NULL;
    runners_confine(loader);
    pipeline.expected_env = keys_of(loader, loader->expected);
    pipeline.secret_env = keys_of(loader, loader->secrets);
    pipeline.protected = keys_of(loader, loader->protected);
    if (loader_check_size(loader, loader->root, shape_packed_size(pipeline_shape(), &pipeline)) < 0)
        return NULL;
    return COPY(arena, pipeline, &pipeline);
}
