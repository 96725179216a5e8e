/* commit.c - the git_commit tool.
 *
 * A command that could write to .git could plant a hook, or destroy history. So the changes leave
 * the sandbox as a patch, made where git's filters may safely run the project's code and where
 * credentials are masked. Outside, git commits that patch with no hooks and no work tree. */
#include "actors/tools/builtin/implementations.h"

#include <string.h>

#include "actors/tools/sandbox/confine.h"
#include "actors/tools/sandbox/mounts.h"
#include "actors/tools/sandbox/repository.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define SCRIPT_START "set -eo pipefail; t=$(mktemp -d); trap 'rm -rf \"$t\"' EXIT\n"

/* Takes pathspecs, and prints the patch in base64, since it may hold any bytes. */
static const char make_patch[] = SCRIPT_START
    "index=$(git rev-parse --git-path index); objects=$(realpath \"$(git rev-parse --git-path "
    "objects)\")\n"
    "[ ! -e \"$index\" ] || cp --preserve=timestamps --no-preserve=mode \"$index\" \"$t/index\"\n"
    "mkdir \"$t/objects\" \"$t/objects/info\"; echo \"$objects\" >\"$t/objects/info/alternates\"\n"
    "export GIT_INDEX_FILE=$t/index GIT_OBJECT_DIRECTORY=$t/objects\n"
    "git ls-files -z --modified --deleted --others --exclude-standard -- \"$@\" |\n"
    "  git -c core.splitIndex=false update-index -z --add --remove --stdin\n"
    "base=$(git rev-parse -q --verify HEAD || git hash-object -t tree /dev/null)\n"
    "git diff-index --cached --binary --full-index \"$base\" -- \"$@\" | base64\n";

/* Takes git's folder, a pattern for the paths that may change, and the message. */
static const char commit_patch[] =
    "PATH=/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin; " SCRIPT_START
    "mkdir \"$t/empty\"; cd \"$t/empty\"; export GIT_DIR=$1 GIT_WORK_TREE=$PWD\n"
    "git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false \"$@\"; }\n"
    "for name in MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD rebase-merge rebase-apply index.lock; do\n"
    "  [ ! -e \"$1/$name\" ] || { echo \"git is in the middle of other work ($name).\"; exit 1; }\n"
    "done\n"
    "git config user.name >/dev/null || export GIT_AUTHOR_NAME=troupe GIT_COMMITTER_NAME=troupe\n"
    "git config user.email >/dev/null || export EMAIL=troupe@localhost\n"
    "parent=$(git rev-parse -q --verify HEAD || true)\n"
    "base=${parent:-$(git hash-object -t tree /dev/null)}\n"
    "tree=$(export GIT_INDEX_FILE=$t/index; git read-tree \"$base\" && base64 -d |\n"
    "  git apply --cached --whitespace=nowarn --include=\"$2\" && git write-tree)\n"
    "commit=$(git stripspace <<<\"$3\" | git commit-tree ${parent:+-p \"$parent\"} \"$tree\")\n"
    "git update-ref -m \"commit: ${3%%$'\\n'*}\" HEAD \"$commit\" \"$parent\"\n"
    "git diff-tree -r -z --name-only \"$base\" \"$tree\" |\n"
    "  git --literal-pathspecs reset -q --pathspec-from-file=- --pathspec-file-nul \"$commit\"\n"
    "git diff-tree --root --stat --format='Committed %h: %s' \"$commit\"\n";

#define PATCH_BYTES_MAX (64 * MIB)

struct commit_call {
    const struct tool_context *tool_context;
    struct scan *scan;
    struct repository repository;
    struct error why;
    enum tool_end end; /* of a failure */
};

/* Returns the script's output, which lasts as long as the scan, or NULL. */
static const char *run_script(struct commit_call *call, const struct sandbox *sandbox,
                              GPtrArray *argv, const char *input)
{
    struct arena *arena = call->scan->arena;
    int64_t deadline_ms = clock_monotonic_ms() + SHELL_TIMEOUT_S_DEFAULT * 1000L;
    struct child_limits limits = {MIN(deadline_ms, call->tool_context->deadline_ms),
                                  PATCH_BYTES_MAX, KIB, .stop_when_full = true};
    struct child_result child =
        confined_run(call->tool_context, sandbox, (struct texts){(void *)argv->pdata, argv->len},
                     (struct texts){0}, (struct bytes){input, strlen(input)}, &limits);
    const char *output = arena_adopt(arena, capture_text(child.output, NULL));
    const char *errors =
        arena_adopt(arena, capture_text(child.errors, call->tool_context->secrets));
    bool is_too_large = capture_total(child.output) > PATCH_BYTES_MAX;
    bool failed = is_too_large || child.end != CHILD_EXITED || child.code != 0;
    if (is_too_large)
        error_set(&call->why, "The changes are too large to commit at once. Name fewer paths.");
    else if (failed)
        error_set(&call->why, "git %s. %s%s", child_result_describe(&child, arena), errors,
                  *input ? output : "");
    if (failed && *input && child.end != CHILD_EXITED)
        call->end = TOOL_UNKNOWN;
    child_result_clear(&child);
    return failed ? NULL : output;
}

/* Leaves out what the model cannot read whole or cannot change: such changes are not its own. */
static int add_pathspecs(struct commit_call *call, GPtrArray *argv, const json_t *paths)
{
    struct scan *scan = call->scan;
    for (size_t i = 0; i < MAX(json_array_size(paths), 1); i++) {
        const char *given =
            json_array_size(paths) ? json_string_value(json_array_get(paths, i)) : ".";
        const char *path =
            arena_adopt(scan->arena, g_canonicalize_filename(given, scan->workspace));
        if (!path_holds(scan->workspace, path))
            return error_set(&call->why, "%s is outside the workspace.", given);
        ADD_ARGUMENTS(argv,
                      arena_printf(scan->arena, ":(literal).%s", path + strlen(scan->workspace)));
    }
    struct texts ruled = policy_paths(scan->policy, scan->arena);
    EACH (path, ruled)
        if (path_holds(scan->workspace, *path) &&
            policy_ceiling(scan->policy, *path, true) != ACCESS_WRITE)
            ADD_ARGUMENTS(argv, arena_printf(scan->arena, ":(exclude,literal).%s",
                                             *path + strlen(scan->workspace)));
    return 0;
}

static const char *workspace_pattern(const struct commit_call *call)
{
    GString *pattern = g_string_new(NULL);
    const char *below = call->scan->workspace + strlen(call->repository.top);
    for (const char *at = below + (*below == '/'); *at; at++)
        g_string_append_printf(pattern, "%s%c", strchr("\\*?[", *at) ? "\\" : "", *at);
    g_string_append(pattern, *below ? "/*" : "*");
    return arena_adopt(call->scan->arena, g_string_free(pattern, FALSE));
}

static const char *commit(struct commit_call *call, const struct sandbox *sandbox,
                          const json_t *arguments)
{
    const char *message = text_argument(arguments, "message", "");
    call->repository = repository_find(call->scan);
    const char *refusal = !call->repository.top    ? "The workspace is not in a git repository."
                          : sandbox->read_only     ? "The workspace is read-only."
                          : text_is_blank(message) ? "The message is empty."
                                                   : NULL;
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    ADD_ARGUMENTS(argv, "bash", "-c", make_patch, "git_commit");
    if ((refusal && error_set(&call->why, "%s", refusal)) ||
        add_pathspecs(call, argv, json_object_get(arguments, "paths")) < 0)
        return NULL;
    const char *patch = run_script(call, sandbox, argv, "");
    if (patch && !*patch)
        error_set(&call->why, "There are no changes to commit in those paths.");
    if (!patch || !*patch)
        return NULL;
    g_ptr_array_set_size(argv, 0);
    ADD_ARGUMENTS(argv, "/bin/bash", "-c", commit_patch, "git_commit", call->repository.git_folder,
                  workspace_pattern(call), message);
    return run_script(call, NULL, argv, patch);
}

struct tool_result run_git_commit(const struct tool_context *tool_context,
                                  const struct sandbox *sandbox, const json_t *arguments,
                                  struct arena *arena)
{
    struct commit_call call = {tool_context, .end = TOOL_FAILED};
    struct time_limit time_limit = {tool_context->wait_hook, tool_context->deadline_ms};
    g_autoptr(Scan) scan = call.scan = scan_create(tool_context, sandbox, &time_limit, &call.why);
    const char *summary = scan ? commit(&call, sandbox, arguments) : NULL;
    return result_of(tool_context, summary ? TOOL_SUCCEEDED : call.end,
                     summary ? summary : call.why.text, arena);
}
