#include "actors/tools/sandbox/policy.h"

#include <string.h>

#include "actors/tools/sandbox/path.h"

struct policy {
    GHashTable *grants, *restrictions; /* from a path to an entry of `levels` */
};

static const enum access levels[] = {ACCESS_HIDDEN, ACCESS_READ, ACCESS_WRITE};

struct policy *policy_create(void)
{
    struct policy *policy = g_new0(struct policy, 1);
    policy->grants = g_hash_table_new(g_str_hash, g_str_equal);
    policy->restrictions = g_hash_table_new(g_str_hash, g_str_equal);
    return policy;
}

void policy_destroy(struct policy *policy)
{
    if (!policy)
        return;
    g_hash_table_unref(policy->grants);
    g_hash_table_unref(policy->restrictions);
    g_free(policy);
}

void policy_grant(struct policy *policy, const char *path, enum access access)
{
    g_hash_table_insert(policy->grants, (void *)path, (void *)&levels[access]);
}

void policy_restrict(struct policy *policy, const char *path, enum access at_most)
{
    const enum access *earlier = g_hash_table_lookup(policy->restrictions, path);
    if (!earlier || at_most < *earlier)
        g_hash_table_insert(policy->restrictions, (void *)path, (void *)&levels[at_most]);
}

/* Names are compared without case, as some file systems do. */
bool name_is_secret(const char *name)
{
    if (g_ascii_strncasecmp(name, ".env", 4) != 0 || (name[4] && name[4] != '.'))
        return false;
    const char *ending = strrchr(name, '.');
    return g_ascii_strcasecmp(ending, ".example") != 0 &&
           g_ascii_strcasecmp(ending, ".sample") != 0 &&
           g_ascii_strcasecmp(ending, ".template") != 0;
}

bool name_is_git(const char *name)
{
    return g_ascii_strcasecmp(name, ".git") == 0;
}

/* Cuts a path to its parent. False when that would be the root, which has no rules. */
static bool go_up(char *path)
{
    char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return false;
    *slash = '\0';
    return true;
}

enum access policy_ceiling(const struct policy *policy, const char *path, bool is_folder)
{
    if (!is_folder && name_is_secret(path_name(path)))
        return ACCESS_HIDDEN;
    enum access ceiling = ACCESS_WRITE;
    g_autofree char *at = g_strdup(path);
    do {
        const enum access *restriction = g_hash_table_lookup(policy->restrictions, at);
        if (restriction)
            ceiling = MIN(ceiling, *restriction);
        if (name_is_git(path_name(at)))
            ceiling = MIN(ceiling, ACCESS_READ);
    } while (go_up(at));
    return ceiling;
}

enum access policy_access(const struct policy *policy, const char *path, bool is_folder)
{
    enum access ceiling = policy_ceiling(policy, path, is_folder);
    g_autofree char *at = g_strdup(path);
    do {
        const enum access *grant = g_hash_table_lookup(policy->grants, at);
        if (grant)
            return MIN(*grant, ceiling);
    } while (go_up(at));
    return ACCESS_HIDDEN;
}

static void add_path(void *path, void *access UNUSED, void *paths)
{
    g_hash_table_add(paths, path);
}

struct texts policy_paths(const struct policy *policy, struct arena *arena)
{
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_foreach(policy->grants, add_path, paths);
    g_hash_table_foreach(policy->restrictions, add_path, paths);
    return paths_sorted(paths, arena);
}
