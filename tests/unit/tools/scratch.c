#include "tests/unit/tools/scratch.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "actors/tools/sandbox/confine.h"
#include "actors/tools/sandbox/path.h"
#include "actors/tools/sandbox/probe.h"
#include "actors/tools/sandbox/tree_index.h"
#include "common/base/clock.h"

struct arena *arena;
struct tool_context tool_context;
struct sandbox sandbox;

static const char *root;
static size_t fds_at_start;

const char *at(const char *path)
{
    return path_join(root, path, arena);
}

const char *host(const char *script)
{
    struct child_limits limits = {clock_monotonic_ms() + PATIENCE_MS, MIB, KIB, true};
    struct tool_context plain = {
        .workspace = tool_context.workspace, .guardian = GUARDIAN, .keep_fd = -1};
    struct child_result result = confined_run(&plain, NULL, TEXTS_OF("sh", "-ec", script),
                                              (struct texts){0}, (struct bytes){0}, &limits);
    const char *output = arena_adopt(arena, capture_text(result.output, NULL));
    child_result_clear(&result);
    if (result.end != CHILD_EXITED || result.code != 0)
        fail_msg("%s %s: %s", script, child_result_describe(&result, arena), output);
    return output;
}

int scratch_setup(void **state UNUSED)
{
    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    arena = arena_create();
    root = path_resolve(arena_adopt(arena, g_dir_make_tmp("troupe-test-XXXXXX", NULL)), arena).end;
    clearenv();
    setenv("PATH", "/usr/bin:/bin", 1);
    setenv("HOME", at("home"), 1);
    setenv("MADE_UP_KEY", SECRET, 1);
    sandbox = (struct sandbox){0};
    tool_context = (struct tool_context){
        .workspace = root,
        .state_directory = at("state"),
        .guardian = GUARDIAN,
        .keep_fd = -1,
        .deadline_ms = clock_monotonic_ms() + PATIENCE_MS,
    };
    host("mkdir home state work; echo " SECRET " | tee home/private state/journal.db outside");
    tool_context.workspace = at("work");
    fds_at_start = path_children("/proc/self/fd", arena).count;
    return chdir(tool_context.workspace);
}

int scratch_teardown(void **state UNUSED)
{
    tree_index_clear();
    setenv("PATH", "/usr/bin:/bin", 1);
    tool_context.workspace = "/";
    host(arena_printf(arena, "chmod -R u+rwx '%s'; rm -rf '%s'", root, root));
    assert_int_equal(path_children("/proc/self/fd", arena).count, fds_at_start);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    arena_destroy(arena);
    return chdir("/");
}

bool sandbox_works(void)
{
    /* Not sandbox_probe: a fault of ours must fail the tests, not skip them. */
    int status = 0;
    const char *argv[] = {"bwrap",
                          "--unshare-all",
                          "--unshare-user",
                          "--disable-userns",
                          "--bind",
                          "/",
                          "/",
                          "--proc",
                          "/proc",
                          "true",
                          NULL};
    if (g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL,
                     &status, NULL) &&
        status == 0)
        return true;
    fputs("skipped: bubblewrap cannot run here; `troupe doctor` says why\n", stderr);
    return false;
}

static struct tool_result run(const char *tool, json_t *arguments)
{
    assert_non_null(arguments);
    struct tool_result result = builtin_find(tool)->run(&tool_context, &sandbox, arguments, arena);
    json_decref(arguments);
    assert_true(g_utf8_validate(result.text, -1, NULL));
    assert_in_range(strlen(result.text), 1, TOOL_OUTPUT_BYTES_MAX);
    return result;
}

struct tool_result call(const char *tool, const char *arguments)
{
    return run(tool, json_loads(g_strdelimit(arena_text(arena, arguments), "'", '"'), 0, NULL));
}

static const char *expect(enum tool_end end, struct tool_result result, const char *what)
{
    if (result.end != end)
        fail_msg("%s ended as %d, not %d: %s", what, result.end, end, result.text);
    return result.text;
}

const char *succeeds(const char *tool, const char *arguments)
{
    return expect(TOOL_SUCCEEDED, call(tool, arguments), arguments);
}

const char *fails(const char *tool, const char *arguments)
{
    const char *text = expect(TOOL_FAILED, call(tool, arguments), arguments);
    assert_lacks(text, SECRET);
    return text;
}

const char *allowed(const char *command)
{
    return expect(TOOL_SUCCEEDED, run("shell", json_pack("{ss}", "command", command)), command);
}

const char *refused(const char *command)
{
    const char *text =
        expect(TOOL_FAILED, run("shell", json_pack("{ss}", "command", command)), command);
    assert_contains(text, "exited with status");
    assert_lacks(text, "command not found");
    assert_lacks(text, SECRET);
    return text;
}

static bool count_down(void *context, int *wait_ms)
{
    *wait_ms = MIN(*wait_ms, 10);
    return --*(int *)context > 0;
}

const struct wait_hook *wait_hook_until(int calls)
{
    struct wait_hook *wait_hook = arena_new(arena, struct wait_hook, 1);
    *wait_hook =
        (struct wait_hook){-1, count_down, arena_adopt(arena, g_memdup2(&calls, sizeof calls))};
    return wait_hook;
}
