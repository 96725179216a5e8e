#include "actors/tools/sandbox/scan.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "actors/tools/sandbox/credentials.h"
#include "actors/tools/sandbox/tree_index.h"
#include "actors/tools/sandbox/workspace_check.h"
#include "common/base/each.h"

/* Reaches .git/hooks/pre-commit. */
#define HARD_LINK_DEPTH_MAX 2

static GHashTable *set_create(void)
{
    return g_hash_table_new(g_str_hash, g_str_equal);
}

static void set_add(struct scan *scan, GHashTable *set, const char *text)
{
    g_hash_table_add(set, arena_text(scan->arena, text));
}

struct file_identity file_identity(const struct stat *status)
{
    struct file_identity identity;
    snprintf(identity.text, sizeof identity.text, "%jx:%jx", (uintmax_t)status->st_dev,
             (uintmax_t)status->st_ino);
    return identity;
}

bool scan_lets_write(const struct scan *scan, const char *folder)
{
    return policy_access(scan->policy, folder, true) == ACCESS_WRITE;
}

GBytes *scan_mask(const struct scan *scan, const struct stat *status)
{
    return g_hash_table_lookup(scan->masks, file_identity(status).text);
}

bool scan_distrusts(const struct scan *scan, const char *path)
{
    EACH_VALUE (const char, folder, scan->writable)
        if (path_holds(folder, path))
            return true;
    return false;
}

bool scan_distrusts_links(const struct scan *scan, struct resolved_path resolved)
{
    EACH (link, resolved.links)
        if (scan_distrusts(scan, *link))
            return true;
    return false;
}

void scan_keep_links(struct scan *scan, struct resolved_path resolved)
{
    EACH (link, resolved.links)
        set_add(scan, scan->links, *link);
}

void scan_expose(struct scan *scan, struct resolved_path resolved)
{
    if (!resolved.end || !g_file_test(resolved.end, G_FILE_TEST_EXISTS))
        return;
    scan_keep_links(scan, resolved);
    if (policy_access(scan->policy, resolved.end, true) == ACCESS_HIDDEN)
        policy_grant(scan->policy, resolved.end, ACCESS_READ);
}

static struct resolved_path resolve_option(struct scan *scan, const char *path)
{
    if (path_home() && path_holds("~", path))
        path = path_join(path_home(), path + 1, scan->arena);
    else if (!g_path_is_absolute(path))
        path = path_join(scan->workspace, path, scan->arena);
    return path_resolve(path, scan->arena);
}

static int grant_options(struct scan *scan, struct texts paths, enum access access,
                         GHashTable *roots, struct error *err)
{
    const char *option = access == ACCESS_WRITE ? "write" : "read";
    EACH (path, paths) {
        struct resolved_path resolved = resolve_option(scan, *path);
        if (!resolved.end || strcmp(resolved.end, "/") == 0)
            return error_set(err, "sandbox.%s: %s is %s; name the folders that are needed", option,
                             *path,
                             resolved.end ? "the whole machine" : "a loop of symbolic links");
        if (scan_distrusts_links(scan, resolved) && !path_holds(scan->workspace, resolved.end))
            return error_set(err,
                             "sandbox.%s: %s leads to %s by a symbolic link that a model could "
                             "have made; if that is meant, name the place itself",
                             option, *path, resolved.end);
        scan_keep_links(scan, resolved);
        policy_grant(scan->policy, resolved.end, access);
        set_add(scan, roots, resolved.end);
        if (!scan_distrusts_links(scan, resolved))
            set_add(scan, scan->named, resolved.end);
    }
    return 0;
}

static int grant(struct scan *scan, const struct sandbox *sandbox, GHashTable *roots,
                 struct error *err)
{
    set_add(scan, roots, scan->workspace);
    set_add(scan, scan->writable, scan->workspace);
    EACH (path, sandbox->write) {
        const char *end = resolve_option(scan, *path).end;
        if (end)
            set_add(scan, scan->writable, end);
    }
    if (grant_options(scan, sandbox->read, ACCESS_READ, roots, err) < 0)
        return -1;
    policy_grant(scan->policy, scan->workspace, sandbox->read_only ? ACCESS_READ : ACCESS_WRITE);
    return grant_options(scan, sandbox->write, ACCESS_WRITE, roots, err);
}

/* Restricts what the path leads to, and keeps the symbolic links on the way from being changed.
 * Returns the resolved path, or NULL. */
static const char *guard(struct scan *scan, const char *path, enum access at_most)
{
    struct resolved_path resolved = path_resolve(path, scan->arena);
    EACH (link, resolved.links)
        set_add(scan, scan->fixed_links, *link);
    /* A command's argument such as "./" names where it works, not what it runs. */
    if (!resolved.end || path_holds(resolved.end, scan->workspace))
        return NULL;
    policy_restrict(scan->policy, resolved.end, at_most);
    return resolved.end;
}

/* A relative path is a guess from a command line, so it counts only if it names a file. */
static void guard_script(struct scan *scan, const char *path)
{
    if (!g_path_is_absolute(path)) {
        path = path_join(scan->workspace, path, scan->arena);
        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return;
    }
    const char *end = guard(scan, path, ACCESS_READ);
    if (end)
        set_add(scan, scan->scripts, end);
}

/* A .git file names the folder that has the hooks and the configuration. */
static void guard_repository(struct scan *scan, const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0)
        set_add(scan, scan->repositories, file_identity(&status).text);
    const char *end = guard(scan, path, ACCESS_READ);
    const char *folder = end ? path_from_file(end, "gitdir:", scan->arena) : NULL;
    if (folder && g_file_test(folder, G_FILE_TEST_IS_DIR))
        end = guard(scan, folder, ACCESS_READ);
    if (end && g_file_test(end, G_FILE_TEST_IS_DIR)) {
        set_add(scan, scan->git_folders, end);
        g_hash_table_insert(scan->work_trees, (void *)path_parent(path, scan->arena), (void *)end);
    }
}

/* A link that leads nowhere counts, since its target can be made later. */
static bool has_beside(const struct walk_entry *entry, const char *name)
{
    return fstatat(entry->folder_fd, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0;
}

bool entry_is_bare_head(const struct walk_entry *entry)
{
    return entry->type != DT_DIR && strcmp(entry->name, "HEAD") == 0 &&
           (has_beside(entry, "objects") || has_beside(entry, "commondir"));
}

/* git obeys its configuration and hooks as it does those of a .git. */
static void guard_bare_repository(struct scan *scan, const struct walk_entry *head)
{
    const char *folder = path_parent(head->path, scan->arena);
    set_add(scan, scan->git_folders, folder);
    if (!g_hash_table_contains(scan->writable, folder))
        guard(scan, folder, ACCESS_READ);
}

static void hide_secret(struct scan *scan, const struct walk_entry *entry)
{
    const char *end = path_resolve(entry->path, scan->arena).end;
    if (end && g_file_test(end, G_FILE_TEST_EXISTS) && !g_file_test(end, G_FILE_TEST_IS_DIR) &&
        policy_access(scan->policy, end, true) != ACCESS_HIDDEN)
        policy_restrict(scan->policy, end, ACCESS_HIDDEN);
}

static enum walk_action on_entry(void *context, const struct walk_entry *entry)
{
    struct scan *scan = context;
    if (name_is_git(entry->name)) {
        guard_repository(scan, entry->path);
        return WALK_PASS;
    }
    if (entry->type != DT_DIR && name_is_secret(entry->name))
        hide_secret(scan, entry);
    else if (entry->type == DT_SOCK)
        set_add(scan, scan->sockets, entry->path);
    else if (strcmp(entry->name, "pyvenv.cfg") == 0)
        set_add(scan, scan->virtualenvs, path_parent(entry->path, scan->arena));
    else if (entry_is_bare_head(entry))
        guard_bare_repository(scan, entry);
    else if (entry->type != DT_DIR)
        credentials_mask_file(scan, entry->path);
    return WALK_ENTER;
}

/* What is in it is unknown, and a command could open it up again with chmod. */
static void on_unreadable(void *context, const char *path)
{
    struct scan *scan = context;
    policy_restrict(scan->policy, arena_text(scan->arena, path), ACCESS_HIDDEN);
}

static bool walk_roots(bool (*walk_tree)(struct walk *, const char *), struct walk *walk,
                       struct texts roots)
{
    const char *last = NULL;
    EACH (root, roots) {
        if (last && path_holds(last, *root))
            continue;
        last = *root;
        if (!walk_tree(walk, *root))
            return false;
    }
    return true;
}

/* A repository outside the granted folders is masked later, if system.c exposes it. */
static bool mask_repositories(struct scan *scan, struct time_limit *time_limit)
{
    struct texts folders = paths_sorted(scan->git_folders, scan->arena);
    EACH (folder, folders)
        if (policy_access(scan->policy, *folder, true) != ACCESS_HIDDEN &&
            !credentials_mask_repository(scan, *folder, time_limit))
            return false;
    return true;
}

/* The restricted files that have other names. */
struct hard_links {
    struct scan *scan;
    GHashTable *paths; /* by file_identity */
};

static void note_hard_link(struct hard_links *links, const char *path)
{
    struct stat status;
    struct arena *arena = links->scan->arena;
    const struct policy *policy = links->scan->policy;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink == 1)
        return;
    const char *other = g_hash_table_lookup(links->paths, file_identity(&status).text);
    if (policy_ceiling(policy, path, false) <
        (other ? policy_ceiling(policy, other, false) : ACCESS_WRITE))
        g_hash_table_insert(links->paths, arena_text(arena, file_identity(&status).text),
                            arena_text(arena, path));
}

static enum walk_action on_restricted_entry(void *context, const struct walk_entry *entry)
{
    note_hard_link(context, entry->path);
    /* Local clones share their objects, and git checks those against their names. */
    bool deeper = entry->depth < HARD_LINK_DEPTH_MAX && strcmp(entry->name, "objects") != 0;
    return deeper ? WALK_ENTER : WALK_PASS;
}

static enum walk_action on_possible_alias(void *context, const struct walk_entry *entry)
{
    struct hard_links *links = context;
    struct policy *policy = links->scan->policy;
    struct stat status;
    if (entry->type == DT_REG &&
        fstatat(entry->folder_fd, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        const char *original = g_hash_table_lookup(links->paths, file_identity(&status).text);
        if (original)
            policy_restrict(policy, arena_text(links->scan->arena, entry->path),
                            policy_ceiling(policy, original, false));
    }
    return name_is_git(entry->name) ? WALK_PASS : WALK_ENTER;
}

/* Finding a file's other names takes a stat of every file, so it is done only if there are any. */
static bool restrict_hard_links(struct scan *scan, struct texts roots,
                                struct time_limit *time_limit)
{
    g_autoptr(GHashTable) paths = set_create();
    struct hard_links links = {scan, paths};
    struct walk walk = {.visit = on_restricted_entry, .context = &links, .time_limit = time_limit};
    struct texts ruled = policy_paths(scan->policy, scan->arena);
    EACH (path, ruled) {
        note_hard_link(&links, *path);
        if (policy_ceiling(scan->policy, *path, true) != ACCESS_WRITE && !walk_path(&walk, *path))
            return false;
    }
    walk = (struct walk){.visit = on_possible_alias, .context = &links, .time_limit = time_limit};
    return g_hash_table_size(paths) == 0 || walk_roots(walk_path, &walk, roots);
}

static int scan_workspace(struct scan *scan, const struct tool_context *tool_context,
                          const struct sandbox *sandbox, struct time_limit *time_limit,
                          struct error *err)
{
    struct resolved_path resolved = path_resolve(tool_context->workspace, scan->arena);
    scan->workspace = resolved.end;
    scan_keep_links(scan, resolved);
    resolved = path_home() ? path_resolve(path_home(), scan->arena) : (struct resolved_path){0};
    scan->home = resolved.end;
    scan_keep_links(scan, resolved);
    g_autoptr(GHashTable) granted = set_create();
    if (workspace_check(tool_context->workspace, tool_context->state_directory, err) < 0 ||
        grant(scan, sandbox, granted, err) < 0)
        return -1;

    if (tool_context->state_directory)
        guard(scan, tool_context->state_directory, ACCESS_HIDDEN);
    if (tool_context->key_file)
        guard(scan, tool_context->key_file, ACCESS_HIDDEN);
    EACH (path, tool_context->protected)
        guard_script(scan, *path);
    /* troupe's own programs run outside the sandbox. */
    if (tool_context->guardian)
        guard(scan, path_parent(tool_context->guardian, scan->arena), ACCESS_READ);
    guard_repository(scan, path_join(scan->workspace, ".git", scan->arena));

    struct texts roots = paths_sorted(granted, scan->arena);
    struct walk walk = {on_entry, on_unreadable, scan, time_limit};
    if (!walk_roots(tree_index_walk, &walk, roots) || !mask_repositories(scan, time_limit) ||
        !restrict_hard_links(scan, roots, time_limit))
        return error_set(err,
                         "the workspace %s, with sandbox.read and sandbox.write, is too large to "
                         "check for credentials (the limit is %d files, and the call's time); "
                         "name a smaller one with --workspace",
                         scan->workspace, WALK_ENTRIES_MAX);
    return 0;
}

struct scan *scan_create(const struct tool_context *tool_context, const struct sandbox *sandbox,
                         struct time_limit *time_limit, struct error *err)
{
    struct scan *scan = g_new0(struct scan, 1);
    *scan = (struct scan){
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
    if (scan_workspace(scan, tool_context, sandbox, time_limit, err) < 0)
        g_clear_pointer(&scan, scan_destroy);
    return scan;
}

void scan_destroy(struct scan *scan)
{
    if (!scan)
        return;
    g_hash_table_unref(scan->masks);
    g_hash_table_unref(scan->work_trees);
    g_hash_table_unref(scan->named);
    g_hash_table_unref(scan->scripts);
    g_hash_table_unref(scan->git_folders);
    g_hash_table_unref(scan->git_configs);
    g_hash_table_unref(scan->writable);
    g_hash_table_unref(scan->links);
    g_hash_table_unref(scan->fixed_links);
    g_hash_table_unref(scan->repositories);
    g_hash_table_unref(scan->virtualenvs);
    g_hash_table_unref(scan->sockets);
    policy_destroy(scan->policy);
    arena_destroy(scan->arena);
    g_free(scan);
}
