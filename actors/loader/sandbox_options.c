#include "actors/loader/sandbox_options.h"

#define LIMIT_MAX 1000000000

static int read_workspace(struct loader *loader, const struct node *node, void *slot)
{
    static const char *const modes[] = {"write", "read", NULL};
    int index = parse_choice(loader, node, modes);
    *(bool *)slot = index == 1;
    return index < 0 ? -1 : 0;
}

/* They stay as written: the home directory and the workspace are the worker's. */
static int read_paths(struct loader *loader, const struct node *node, void *slot)
{
    if (expect_scalars(loader, node, "[build, ~/.cache/pip]") < 0)
        return -1;
    const char **paths = loader_new(loader, const char *, node->children.count);
    size_t count = 0;
    EACH (item, node->children) {
        if (!*item->text || (item->text[0] == '~' && item->text[1] != '/'))
            return loader_fail(loader, item,
                               "%s in %s is not a path; write one that is absolute, starts with "
                               "~/, or starts from the workspace",
                               loader_quote(loader, item->text), node->key);
        paths[count++] = item->text;
    }
    *(struct texts *)slot = (struct texts){paths, count};
    return 0;
}

static int read_limit(struct loader *loader, const struct node *node, void *slot)
{
    return parse_int(loader, node, 1, LIMIT_MAX, slot);
}

#define AT(field) offsetof(struct sandbox, field)
static const struct map_key sandbox_keys[] = {
    {"workspace", read_workspace, AT(read_only)},
    {"read", read_paths, AT(read)},
    {"write", read_paths, AT(write)},
    {"env", read_variables, AT(env)},
    {"network", read_bool, AT(network)},
    {"max_processes", read_limit, AT(max_processes)},
    {"max_memory_mb", read_limit, AT(max_memory_mb)},
    {"max_tmp_mb", read_limit, AT(max_tmp_mb)},
    {"max_file_mb", read_limit, AT(max_file_mb)},
    {0},
};

int read_sandbox(struct loader *loader, const struct node *node, void *slot)
{
    struct sandbox *sandbox = loader_new(loader, struct sandbox, 1);
    *(const struct sandbox **)slot = sandbox;
    if (node->kind == NODE_MAP)
        return map_keys_read(loader, node, sandbox_keys, "sandbox", sandbox);
    bool is_on = false;
    if (!node_is_bool(node, &is_on))
        return loader_fail(loader, node,
                           "sandbox must be true, off, or a map such as {workspace: read}");
    sandbox->off = !is_on;
    return 0;
}

const struct sandbox *sandbox_of_command(const struct sandbox *sandbox)
{
    return sandbox && !sandbox->off ? sandbox : NULL;
}
