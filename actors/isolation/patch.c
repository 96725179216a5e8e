#include "actors/isolation/patch.h"

#include "actors/isolation/git_script.h"
#include "actors/tools/sandbox/new_repositories.h"
#include "common/base/clock.h"
#include "common/base/each.h"
#include "common/base/text.h"

#define SCAN_MS_MAX 120000

/* The patch comes on standard input. In reverse it names the sources of any renames. */
#define READ_PATCH                                                                                 \
    "t=$(mktemp -d); trap 'rm -rf \"$t\"' EXIT; cat >\"$t/patch\"\n"                               \
    "use_git_folder \"$t/git\" \"$PWD\"\n"                                                         \
    "apply() { git apply --whitespace=nowarn --no-ignore-whitespace \"$@\" \"$t/patch\"; }\n"      \
    "paths() { { apply --numstat -z; apply -R --numstat -z; } | cut -z -f3- | sort -zu; }\n"

static const char list_paths[] = READ_PATCH "paths\n";

/* git checks the whole patch before it writes, but stops halfway if a write fails. So the old files
 * are kept until it has finished. Prints nothing if the workspace has the changes already. */
static const char apply_whole[] = READ_PATCH
    "exec 9<.; flock 9\n"
    "if ! why=$(apply --check 2>&1); then\n"
    "  ! apply -R --check 2>/dev/null || exit 0\n"
    "  echo \"${why//error: /}\" >&2; exit 1\n"
    "fi\n"
    "paths >\"$t/paths\"\n"
    "tar -cf \"$t/old\" --warning=none --ignore-failed-read --no-recursion --null -T \"$t/paths\"\n"
    "trap '' TERM\n"
    "if ! apply; then\n"
    "  xargs -0 rm -f -- <\"$t/paths\" 2>/dev/null || true\n"
    "  tar -xpf \"$t/old\" --skip-old-files || echo 'Not every file could be put back.' >&2\n"
    "  exit 1\n"
    "fi\n"
    "apply --stat | tail -n 101\n";

struct scan *patch_scan(const struct tool_context *place, struct error *err)
{
    struct time_limit time_limit = {.deadline_ms = clock_monotonic_ms() + SCAN_MS_MAX};
    return scan_create(place, &(struct sandbox){0}, &time_limit, err);
}

bool patch_may_change(const struct scan *scan, const char *path)
{
    return policy_access(scan->policy, path, false) == ACCESS_WRITE &&
           !g_hash_table_contains(scan->fixed_links, path);
}

static int check_paths(const struct scan *scan, struct git_script script, struct error *err)
{
    struct bytes output;
    if (git_script_run(&script, &output, scan->arena, err) < 0)
        return -1;
    struct texts paths = git_split_output(output, scan->arena);
    EACH (path, paths) {
        g_autofree char *absolute = g_canonicalize_filename(*path, scan->workspace);
        g_autofree char *shown = g_utf8_make_valid(*path, -1);
        if (!patch_may_change(scan, absolute))
            return error_set(err,
                             "%s is protected, as are credentials, the pipeline file and the "
                             "scripts that its commands name",
                             shown);
    }
    return 0;
}

const char *patch_apply(const struct tool_context *place, const char *name, struct bytes patch,
                        struct arena *arena, struct error *err)
{
    if (!patch.size)
        return arena_printf(arena, "%s changed no file, so there is nothing to apply.\n", name);
    g_autoptr(Scan) scan = patch_scan(place, err);
    struct git_script listing = {list_paths, place->workspace, .input = patch};
    struct git_script applying = {apply_whole, place->workspace, .input = patch,
                                  .outlives_caller = true, .keep_fd = place->keep_fd};
    struct bytes stat;
    if (!scan || check_paths(scan, listing, err) < 0 ||
        git_script_run(&applying, &stat, arena, err) < 0) {
        error_set(err, "the patch of %s does not apply, so nothing was changed: %s", name,
                  err->text);
        return NULL;
    }
    g_autofree char *files = text_from_bytes(stat.data, stat.size);
    /* The patch and the workspace may each have had a part of a bare repository. */
    g_autoptr(GString) notes = g_string_new(NULL);
    new_repositories_disable(scan, notes);
    return *files ? arena_printf(arena, "%s was applied:\n%s%s", name, files, notes->str)
                  : arena_printf(arena, "%s is in the workspace already.\n", name);
}
