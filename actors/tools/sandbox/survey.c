#include "actors/tools/sandbox/survey.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "actors/tools/sandbox/confine.h"
#include "actors/tools/sandbox/credentials.h"
#include "common/each.h"

/* Reaches .git/hooks/pre-commit. */
#define HARD_LINK_DEPTH_MAX 2

static GHashTable *set_create(void)
{
    return g_hash_table_new(g_str_hash, g_str_equal);
}

static void set_add(struct survey *survey, GHashTable *set, const char *text)
{
    g_hash_table_add(set, arena_text(survey->arena, text));
}

struct file_identity file_identity(const struct stat *status)
{
    struct file_identity identity;
    snprintf(identity.text, sizeof identity.text, "%jx:%jx", (uintmax_t)status->st_dev,
             (uintmax_t)status->st_ino);
    return identity;
}

bool survey_lets_write(const struct survey *survey, const char *folder)
{
    return policy_access(survey->policy, folder, true) == ACCESS_WRITE;
}

GBytes *survey_mask(const struct survey *survey, const struct stat *status)
{
    return g_hash_table_lookup(survey->masks, file_identity(status).text);
}

bool survey_distrusts(const struct survey *survey, const char *path)
{
    EACH_VALUE (const char, folder, survey->writable)
        if (path_holds(folder, path))
            return true;
    return false;
}

bool survey_distrusts_route(const struct survey *survey, struct route route)
{
    EACH (link, route.links)
        if (survey_distrusts(survey, *link))
            return true;
    return false;
}

void survey_keep_links(struct survey *survey, struct route route)
{
    EACH (link, route.links)
        set_add(survey, survey->links, *link);
}

void survey_reveal(struct survey *survey, struct route route)
{
    if (!route.end || !g_file_test(route.end, G_FILE_TEST_EXISTS))
        return;
    survey_keep_links(survey, route);
    if (policy_access(survey->policy, route.end, true) == ACCESS_HIDDEN)
        policy_grant(survey->policy, route.end, ACCESS_READ);
}

static struct route resolve_option(struct survey *survey, const char *path)
{
    if (path_home() && path_holds("~", path))
        path = path_join(path_home(), path + 1, survey->arena);
    else if (!g_path_is_absolute(path))
        path = path_join(survey->workspace, path, survey->arena);
    return path_resolve(path, survey->arena);
}

static int grant_options(struct survey *survey, struct texts paths, enum access access,
                         GHashTable *roots, struct error *err)
{
    const char *option = access == ACCESS_WRITE ? "write" : "read";
    EACH (path, paths) {
        struct route route = resolve_option(survey, *path);
        if (!route.end || strcmp(route.end, "/") == 0)
            return error_set(err, "sandbox.%s: %s is %s; name the folders that are needed", option,
                             *path, route.end ? "the whole machine" : "a loop of symbolic links");
        if (survey_distrusts_route(survey, route) && !path_holds(survey->workspace, route.end))
            return error_set(err,
                             "sandbox.%s: %s leads to %s by a symbolic link that a model could "
                             "have made; if that is meant, name the place itself",
                             option, *path, route.end);
        survey_keep_links(survey, route);
        policy_grant(survey->policy, route.end, access);
        set_add(survey, roots, route.end);
        if (!survey_distrusts_route(survey, route))
            set_add(survey, survey->named, route.end);
    }
    return 0;
}

static int grant(struct survey *survey, const struct sandbox *sandbox, GHashTable *roots,
                 struct error *err)
{
    set_add(survey, roots, survey->workspace);
    set_add(survey, survey->writable, survey->workspace);
    EACH (path, sandbox->write) {
        const char *end = resolve_option(survey, *path).end;
        if (end)
            set_add(survey, survey->writable, end);
    }
    if (grant_options(survey, sandbox->read, ACCESS_READ, roots, err) < 0)
        return -1;
    policy_grant(survey->policy, survey->workspace,
                 sandbox->read_only ? ACCESS_READ : ACCESS_WRITE);
    return grant_options(survey, sandbox->write, ACCESS_WRITE, roots, err);
}

/* Restricts what the path leads to, and fixes the way there. Returns the end, or NULL. */
static const char *guard(struct survey *survey, const char *path, enum access at_most)
{
    struct route route = path_resolve(path, survey->arena);
    EACH (link, route.links)
        set_add(survey, survey->fixed_links, *link);
    /* A command's argument such as "./" names where it works, not what it runs. */
    if (!route.end || path_holds(route.end, survey->workspace))
        return NULL;
    policy_restrict(survey->policy, route.end, at_most);
    return route.end;
}

/* A relative path is a guess from a command line, so it counts only if it names a file. */
static void guard_script(struct survey *survey, const char *path)
{
    if (!g_path_is_absolute(path)) {
        path = path_join(survey->workspace, path, survey->arena);
        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return;
    }
    const char *end = guard(survey, path, ACCESS_READ);
    if (end)
        set_add(survey, survey->scripts, end);
}

/* A .git file names the folder that has the hooks and the configuration. */
static void guard_repository(struct survey *survey, const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0)
        set_add(survey, survey->repositories, file_identity(&status).text);
    const char *end = guard(survey, path, ACCESS_READ);
    const char *folder = end ? path_from_file(end, "gitdir:", survey->arena) : NULL;
    if (folder && g_file_test(folder, G_FILE_TEST_IS_DIR))
        end = guard(survey, folder, ACCESS_READ);
    if (end && g_file_test(end, G_FILE_TEST_IS_DIR)) {
        set_add(survey, survey->git_folders, end);
        g_hash_table_insert(survey->work_trees, (void *)path_parent(path, survey->arena),
                            (void *)end);
    }
}

static bool is_in_bare_repository(const struct walk_entry *entry)
{
    return strcmp(entry->name, "HEAD") == 0 && faccessat(entry->folder_fd, "objects", F_OK, 0) == 0;
}

static void hide_secret(struct survey *survey, const struct walk_entry *entry)
{
    const char *end = path_resolve(entry->path, survey->arena).end;
    if (end && g_file_test(end, G_FILE_TEST_EXISTS) && !g_file_test(end, G_FILE_TEST_IS_DIR) &&
        policy_access(survey->policy, end, true) != ACCESS_HIDDEN)
        policy_restrict(survey->policy, end, ACCESS_HIDDEN);
}

static enum walk_step on_entry(void *context, const struct walk_entry *entry)
{
    struct survey *survey = context;
    if (name_is_git(entry->name)) {
        guard_repository(survey, entry->path);
        return WALK_PASS;
    }
    if (entry->type != DT_DIR && name_is_secret(entry->name))
        hide_secret(survey, entry);
    else if (entry->type == DT_SOCK)
        set_add(survey, survey->sockets, entry->path);
    else if (strcmp(entry->name, "pyvenv.cfg") == 0)
        set_add(survey, survey->virtualenvs, path_parent(entry->path, survey->arena));
    else if (is_in_bare_repository(entry))
        set_add(survey, survey->git_folders, path_parent(entry->path, survey->arena));
    else if (entry->type != DT_DIR)
        credentials_mask_file(survey, entry->path);
    return WALK_ENTER;
}

/* What is in it is unknown, and a command could open it up again with chmod. */
static void on_sealed(void *context, const char *path)
{
    struct survey *survey = context;
    policy_restrict(survey->policy, arena_text(survey->arena, path), ACCESS_HIDDEN);
}

static bool walk_roots(struct walk *walk, struct texts roots)
{
    const char *last = NULL;
    EACH (root, roots) {
        if (last && path_holds(last, *root))
            continue;
        last = *root;
        if (!walk_path(walk, *root))
            return false;
    }
    return true;
}

/* One that lies outside is masked when it is revealed. */
static bool mask_repositories(struct survey *survey, struct patience *patience)
{
    struct texts folders = paths_sorted(survey->git_folders, survey->arena);
    EACH (folder, folders)
        if (policy_access(survey->policy, *folder, true) != ACCESS_HIDDEN &&
            !credentials_mask_repository(survey, *folder, patience))
            return false;
    return true;
}

/* The restricted files that have other names. */
struct hard_links {
    struct survey *survey;
    GHashTable *paths; /* by file_identity */
};

static void note_hard_link(struct hard_links *links, const char *path)
{
    struct stat status;
    struct arena *arena = links->survey->arena;
    const struct policy *policy = links->survey->policy;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink == 1)
        return;
    const char *other = g_hash_table_lookup(links->paths, file_identity(&status).text);
    if (policy_ceiling(policy, path, false) <
        (other ? policy_ceiling(policy, other, false) : ACCESS_WRITE))
        g_hash_table_insert(links->paths, arena_text(arena, file_identity(&status).text),
                            arena_text(arena, path));
}

static enum walk_step on_restricted_entry(void *context, const struct walk_entry *entry)
{
    note_hard_link(context, entry->path);
    /* Local clones share their objects, and git checks those against their names. */
    bool deeper = entry->depth < HARD_LINK_DEPTH_MAX && strcmp(entry->name, "objects") != 0;
    return deeper ? WALK_ENTER : WALK_PASS;
}

static enum walk_step on_possible_alias(void *context, const struct walk_entry *entry)
{
    struct hard_links *links = context;
    struct policy *policy = links->survey->policy;
    struct stat status;
    if (entry->type == DT_REG &&
        fstatat(entry->folder_fd, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        const char *original = g_hash_table_lookup(links->paths, file_identity(&status).text);
        if (original)
            policy_restrict(policy, arena_text(links->survey->arena, entry->path),
                            policy_ceiling(policy, original, false));
    }
    return name_is_git(entry->name) ? WALK_PASS : WALK_ENTER;
}

/* Finding a file's other names takes a stat of every file, so it is done only if there are any. */
static bool restrict_hard_links(struct survey *survey, struct texts roots,
                                struct patience *patience)
{
    g_autoptr(GHashTable) paths = set_create();
    struct hard_links links = {survey, paths};
    struct walk walk = {.visit = on_restricted_entry, .context = &links, .patience = patience};
    struct texts ruled = policy_paths(survey->policy, survey->arena);
    EACH (path, ruled) {
        note_hard_link(&links, *path);
        if (policy_ceiling(survey->policy, *path, true) != ACCESS_WRITE && !walk_path(&walk, *path))
            return false;
    }
    walk = (struct walk){.visit = on_possible_alias, .context = &links, .patience = patience};
    return g_hash_table_size(paths) == 0 || walk_roots(&walk, roots);
}

static int look(struct survey *survey, const struct site *site, const struct sandbox *sandbox,
                struct patience *patience, struct error *err)
{
    struct route route = path_resolve(site->workspace, survey->arena);
    survey->workspace = route.end;
    survey_keep_links(survey, route);
    route = path_home() ? path_resolve(path_home(), survey->arena) : (struct route){0};
    survey->home = route.end;
    survey_keep_links(survey, route);
    g_autoptr(GHashTable) granted = set_create();
    if (workspace_check(site->workspace, site->state_directory, err) < 0 ||
        grant(survey, sandbox, granted, err) < 0)
        return -1;

    if (site->state_directory)
        guard(survey, site->state_directory, ACCESS_HIDDEN);
    if (site->key_file)
        guard(survey, site->key_file, ACCESS_HIDDEN);
    EACH (path, site->protected)
        guard_script(survey, *path);
    /* troupe's own programs run outside the sandbox. */
    if (site->guardian)
        guard(survey, path_parent(site->guardian, survey->arena), ACCESS_READ);
    guard_repository(survey, path_join(survey->workspace, ".git", survey->arena));

    struct texts roots = paths_sorted(granted, survey->arena);
    struct walk walk = {on_entry, on_sealed, survey, patience};
    if (!walk_roots(&walk, roots) || !mask_repositories(survey, patience) ||
        !restrict_hard_links(survey, roots, patience))
        return error_set(err,
                         "the workspace %s, with sandbox.read and sandbox.write, is too large to "
                         "check for credentials (the limit is %d files, and the call's time); "
                         "name a smaller one with --workspace",
                         survey->workspace, WALK_ENTRIES_MAX);
    return 0;
}

struct survey *survey_take(const struct site *site, const struct sandbox *sandbox,
                           struct patience *patience, struct error *err)
{
    struct survey *survey = g_new0(struct survey, 1);
    *survey = (struct survey){
        .arena = arena_create(),
        .policy = policy_create(),
        .masks =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_bytes_unref),
        .work_trees = set_create(),
        .named = set_create(),
        .scripts = set_create(),
        .git_folders = set_create(),
        .git_configs = set_create(),
        .writable = set_create(),
        .links = set_create(),
        .fixed_links = set_create(),
        .repositories = set_create(),
        .virtualenvs = set_create(),
        .sockets = set_create(),
    };
    if (look(survey, site, sandbox, patience, err) < 0)
        g_clear_pointer(&survey, survey_destroy);
    return survey;
}

void survey_destroy(struct survey *survey)
{
    if (!survey)
        return;
    g_hash_table_unref(survey->masks);
    g_hash_table_unref(survey->work_trees);
    g_hash_table_unref(survey->named);
    g_hash_table_unref(survey->scripts);
    g_hash_table_unref(survey->git_folders);
    g_hash_table_unref(survey->git_configs);
    g_hash_table_unref(survey->writable);
    g_hash_table_unref(survey->links);
    g_hash_table_unref(survey->fixed_links);
    g_hash_table_unref(survey->repositories);
    g_hash_table_unref(survey->virtualenvs);
    g_hash_table_unref(survey->sockets);
    policy_destroy(survey->policy);
    arena_destroy(survey->arena);
    g_free(survey);
}
