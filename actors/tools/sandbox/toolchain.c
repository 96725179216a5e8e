/* toolchain.c - finds what the programs on PATH need, by the layout around them.
 *
 * Parts are exposed by name, never a whole prefix, because credentials lie beside them. A file that
 * a model could have written (a link in .venv/bin, pyvenv.cfg) can expose nothing but a Python. */
#include "actors/tools/sandbox/system.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/each.h"

#define PREFIXES_MAX 256

/* A prefix is the folder above a bin or shims folder. Lists are separated by spaces. */
static const struct layout {
    const char *marker; /* what such a prefix has in it */
    const char *parts, *parts_in_home;
} layouts[] = {
    {".", "bin lib lib64 libexec include share"},
    {"pyvenv.cfg", "pyvenv.cfg"},
    {"conda-meta", "conda-meta condabin ssl compiler_compat x86_64-conda-linux-gnu "
                   "aarch64-conda-linux-gnu"},
    /* pyenv and its kin, asdf, mise */
    {"shims", "shims versions version plugins pyenv.d rbenv.d installs", ".tool-versions"},
    {"bin/cargo", "registry git", ".rustup/toolchains .rustup/settings.toml"},
    {"pkg/tool", "pkg src api misc VERSION go.env", "go/pkg/mod"},
    {"pkg/mod", "pkg/mod"},
    {"bin/volta", "tools"},
    {"bin/java", "conf release jmods"},
    {"Cellar", "Cellar opt"},
};

/* Version managers look for these in every folder above the one that they run in. */
#define VERSION_FILES                                                                              \
    ".python-version .node-version .nvmrc .ruby-version .tool-versions rust-toolchain "            \
    "rust-toolchain.toml"

/* Shared by many programs, so neither these nor a folder that holds one is a toolchain's. */
static const char *const shared_in_home[] = {
    ".local/share/keyrings",  ".local/state", ".config", ".cache", ".ssh",
    ".cargo/credentials.toml"};
static const char *const shared[] = {"/tmp",  "/run",  "/var/lib", "/var/tmp",
                                     "/home", "/proc", "/dev"};

struct search {
    struct scan *scan;
    struct arena *arena;
    const char *home; /* resolved, or NULL */
    GHashTable *prefixes;
    GPtrArray *too_wide;
};

static bool exists(struct search *search, const char *folder, const char *name)
{
    return g_file_test(path_join(folder, name, search->arena), G_FILE_TEST_EXISTS);
}

static bool is_trusted(struct search *search, struct resolved_path resolved)
{
    return resolved.end && !scan_distrusts_links(search->scan, resolved) &&
           !scan_distrusts(search->scan, resolved.end);
}

/* Returns where the path leads, or NULL if that may not be exposed. */
static const char *expose(struct search *search, const char *path)
{
    struct resolved_path resolved = path_resolve(path, search->arena);
    if (!is_trusted(search, resolved) || !g_file_test(resolved.end, G_FILE_TEST_EXISTS))
        return NULL;
    EACH_IN (const char, wide, search->too_wide)
        if (path_holds(resolved.end, wide))
            return NULL;
    scan_expose(search->scan, resolved);
    return resolved.end;
}

static void expose_parts(struct search *search, const char *folder, const char *list)
{
    g_auto(GStrv) parts = g_strsplit(folder && list ? list : "", " ", -1);
    for (char **part = parts; *part; part++)
        expose(search, path_join(folder, *part, search->arena));
}

static bool is_python(struct search *search, const char *prefix)
{
    const char *lib = path_join(prefix, "lib", search->arena);
    struct texts names = path_children(lib, search->arena);
    EACH (name, names)
        if (g_str_has_prefix(*name, "py") &&
            exists(search, path_join(lib, *name, search->arena), "os.py"))
            return true;
    return false;
}

static void expose_prefix(struct search *search, const char *prefix);

static void expose_python(struct search *search, const char *program)
{
    struct resolved_path resolved = path_resolve(program, search->arena);
    if (!resolved.end || scan_distrusts(search->scan, resolved.end))
        return;
    const char *prefix = path_parent(path_parent(resolved.end, search->arena), search->arena);
    if (!is_python(search, prefix))
        return;
    scan_keep_links(search->scan, resolved);
    expose_prefix(search, prefix);
}

static void expose_base(struct search *search, const char *virtualenv)
{
    expose_python(search, path_join(virtualenv, "bin/python", search->arena));
    const char *settings = path_join(virtualenv, "pyvenv.cfg", search->arena);
    const char *base = path_from_file(settings, "home =", search->arena);
    if (base)
        expose_python(search, path_join(base, "python3", search->arena));
}

/* mise keeps the default versions in a file that may also set variables, and so hold keys. */
static void expose_mise_settings(struct search *search)
{
    const char *path = path_join(search->home, ".config/mise/config.toml", search->arena);
    const char *text = path_read(path, search->arena);
    if (text && !g_regex_match_simple("\\benv\\b|\\bvars\\b|token|://", text,
                                      G_REGEX_CASELESS | G_REGEX_RAW, 0))
        expose(search, path);
    expose_parts(search, search->home, ".local/state/mise/trusted-configs");
}

static void expose_prefix(struct search *search, const char *prefix)
{
    if (g_strcmp0(prefix, search->home) == 0 ||
        g_hash_table_size(search->prefixes) == PREFIXES_MAX ||
        !g_hash_table_add(search->prefixes, (void *)prefix))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        if (exists(search, prefix, layouts[i].marker)) {
            expose_parts(search, prefix, layouts[i].parts);
            expose_parts(search, search->home, layouts[i].parts_in_home);
        }
    }
    if (exists(search, prefix, "pyvenv.cfg"))
        expose_base(search, prefix);
    if (search->home && strcmp(path_name(prefix), "mise") == 0)
        expose_mise_settings(search);
}

static void expose_around(struct search *search, const char *folder)
{
    static const char *const names[] = {"bin", "sbin", "shims", "condabin", "libexec", NULL};
    const char *packages = strstr(folder, "/node_modules/");
    if (packages)
        expose(search,
               arena_printf(search->arena, "%.*s/node_modules", (int)(packages - folder), folder));
    else if (g_strv_contains(names, path_name(folder)))
        expose_prefix(search, path_parent(folder, search->arena));
}

/* pipx, uv and npm install a link to a program that lives elsewhere. */
static enum walk_action on_program(void *context, const struct walk_entry *entry)
{
    struct search *search = context;
    struct stat status;
    if (entry->type == DT_REG && name_is_secret(entry->name))
        policy_restrict(search->scan->policy, arena_text(search->arena, entry->path),
                        ACCESS_HIDDEN);
    if (entry->type != DT_LNK || fstatat(entry->folder_fd, entry->name, &status, 0) < 0 ||
        !S_ISREG(status.st_mode) || !(status.st_mode & S_IXUSR))
        return WALK_PASS;
    const char *program = expose(search, entry->path);
    if (program)
        expose_around(search, path_parent(program, search->arena));
    return WALK_PASS;
}

static void expose_path_entry(struct search *search, const char *entry,
                              struct time_limit *time_limit)
{
    const char *folder = g_path_is_absolute(entry) ? expose(search, entry) : NULL;
    /* The distribution's own links stay within the system, and there are hundreds. */
    if (!folder || strcmp(folder, "/usr/bin") == 0 || strcmp(folder, "/usr/sbin") == 0)
        return;
    expose_around(search, folder);
    walk_path(&(struct walk){.visit = on_program, .context = search, .time_limit = time_limit},
              folder);
}

static void add_too_wide(struct search *search, const char *path)
{
    const char *end = path ? path_resolve(path, search->arena).end : NULL;
    if (end)
        g_ptr_array_add(search->too_wide, (void *)end);
}

void toolchain_expose(struct scan *scan, struct time_limit *time_limit)
{
    struct arena *arena = scan->arena;
    g_autoptr(GHashTable) prefixes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) too_wide = g_ptr_array_new();
    const char *home = scan->home;
    struct search search = {scan, arena, home, prefixes, too_wide};
    for (size_t i = 0; i < G_N_ELEMENTS(shared); i++)
        add_too_wide(&search, shared[i]);
    for (size_t i = 0; home && i < G_N_ELEMENTS(shared_in_home); i++)
        add_too_wide(&search, path_join(home, shared_in_home[i], arena));
    add_too_wide(&search, home);
    add_too_wide(&search, getenv("XDG_DATA_HOME"));

    const char *path = getenv("PATH");
    g_auto(GStrv) entries = g_strsplit(path ? path : "", ":", -1);
    for (char **entry = entries; *entry; entry++)
        expose_path_entry(&search, *entry, time_limit);
    EACH_VALUE (const char, virtualenv, scan->virtualenvs)
        if (time_limit_allows(time_limit))
            expose_base(&search, virtualenv);
    for (const char *above = scan->workspace; strcmp(above, "/") != 0;) {
        above = path_parent(above, arena);
        expose_parts(&search, above, VERSION_FILES);
    }
}
