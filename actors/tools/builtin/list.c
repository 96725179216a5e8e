/* list.c - the list_files tool. */
#include "actors/tools/builtin/findings.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "actors/tools/builtin/ripgrep.h"

#define LISTED_MAX 500

struct listing {
    struct findings findings;
    size_t depth_max;
    GHashTable *kept; /* the files that git does not ignore, and their folders. Empty for all */
    int depth;
    bool has_deeper;
};

static bool keep(void *context, const char *path, UNUSED size_t line)
{
    struct listing *listing = context;
    const char *end = path + strlen(listing->findings.call->path);
    for (size_t depth = 0; *end && depth < listing->depth_max; depth++)
        end += 1 + strcspn(end + 1, "/");
    g_autofree char *at = g_strndup(path, (size_t)(end - path));
    while (*at && g_hash_table_add(listing->kept, g_strdup(at)))
        *strrchr(at, '/') = '\0';
    return true;
}

/* They are seldom what is looked for, and would crowd out the rest. */
static bool holds_dependencies(const struct scan *scan, const struct walk_entry *entry)
{
    return g_str_equal(entry->name, "node_modules") || g_str_equal(entry->name, "__pycache__") ||
           g_hash_table_contains(scan->virtualenvs, entry->path);
}

static enum walk_action stop_at_file(UNUSED void *context, const struct walk_entry *entry)
{
    return entry->type == DT_REG ? WALK_STOP : WALK_ENTER;
}

/* ripgrep names only regular files, so it says nothing of a link or of a folder without any. */
static bool is_ignored(struct listing *listing, const struct walk_entry *entry)
{
    struct file_call *call = listing->findings.call;
    if (!g_hash_table_size(listing->kept) || g_hash_table_contains(listing->kept, entry->path))
        return false;
    if (entry->type != DT_DIR)
        return entry->type == DT_REG;
    struct walk walk = {.visit = stop_at_file, .time_limit = &call->time_limit};
    return !walk_path(&walk, entry->path);
}

static enum walk_action list_level(void *context, const struct walk_entry *entry)
{
    struct listing *listing = context;
    struct findings *findings = &listing->findings;
    bool is_folder = entry->type == DT_DIR;
    if ((entry->depth < listing->depth && !is_folder) ||
        findings_exclude(findings, entry->path, is_folder) || is_ignored(listing, entry))
        return WALK_PASS;
    bool enters = is_folder && !holds_dependencies(findings->call->scan, entry);
    if (entry->depth < listing->depth)
        return enters ? WALK_ENTER : WALK_PASS;
    listing->has_deeper |= enters;
    if (findings_fit_glob(findings, entry->path)) {
        findings->is_full |= findings->count++ == LISTED_MAX;
        findings_add(findings, entry->path, is_folder ? "/" : "");
    }
    return findings->is_full ? WALK_STOP : WALK_PASS;
}

/* One level at a time, so that a list that is cut still shows the top of the tree. */
static int list_files(struct file_call *call)
{
    if (g_file_test(call->path, G_FILE_TEST_IS_REGULAR))
        return error_set(&call->why, "%s is a file. Use read_file.", call->given);
    if (!g_file_test(call->path, G_FILE_TEST_IS_DIR))
        return error_set(&call->why, "%s does not exist as a folder.", call->given);
    g_autoptr(GHashTable) kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct listing listing = {{call, text_argument(call->arguments, "glob", NULL)},
                              count_argument(call->arguments, "depth", WALK_DEPTH_MAX),
                              kept};
    if (ripgrep_run(call, &(struct ripgrep_query){.includes_dependencies = true,
                                                  .found = keep,
                                                  .context = &listing}) < 0)
        return -1;
    bool is_whole = true;
    do {
        int fd = file_open_beneath(call->root_fd, file_relative(call, call->path),
                                   O_RDONLY | O_DIRECTORY);
        if (fd < 0)
            return file_fail(call);
        listing.depth++;
        listing.has_deeper = false;
        struct walk walk = {list_level, NULL, &listing, &call->time_limit, .sorted = true};
        is_whole = walk_at(&walk, fd, call->path);
    } while (is_whole && listing.has_deeper && (size_t)listing.depth < listing.depth_max);

    if (!is_whole)
        g_string_append_printf(call->out,
                               "[The list stops in level %d. Give a path or a glob to see more.]",
                               listing.depth);
    else if (listing.findings.count == 0)
        g_string_append(call->out,
                        listing.findings.glob ? "[No name matches.]" : "[The folder is empty.]");
    return 0;
}

struct tool_result run_list_files(const struct tool_context *tool_context,
                                  const struct sandbox *sandbox, const json_t *arguments,
                                  struct arena *arena)
{
    return file_call_run(list_files, ACCESS_READ, tool_context, sandbox, arguments, arena);
}
