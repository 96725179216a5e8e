#include "actors/tools/sandbox/probe.h"

#include <unistd.h>

#include "actors/tools/sandbox/confine.h"
#include "common/base/clock.h"

#define PROBE_MS_MAX 10000

int sandbox_probe(const char *guardian, struct error *err)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *workspace = g_dir_make_tmp("troupe-probe-XXXXXX", &failure);
    if (!workspace)
        return error_set(err, "%s; set TMPDIR to a writable folder", failure->message);
    struct child_limits limits = {clock_monotonic_ms() + PROBE_MS_MAX, KIB, KIB};
    struct tool_context tool_context = {
        .workspace = workspace,
        .guardian = guardian,
        .keep_fd = -1,
        .deadline_ms = limits.deadline_ms,
    };
    struct texts argv = {(const char *[]){"/bin/sh", "-c", "test -w . && test ! -w /usr"}, 3};
    struct child_result result = confined_run(&tool_context, &(struct sandbox){0}, argv,
                                              (struct texts){0}, (struct bytes){0}, &limits);
    rmdir(workspace);

    g_autoptr(Arena) arena = arena_create();
    int outcome = 0;
    if (result.end == CHILD_NOT_STARTED)
        outcome = error_set(err, "%s", result.why.text);
    else if (result.end != CHILD_EXITED || result.code != 0)
        outcome = error_set(err, "a trial command in the sandbox %s; reinstall bubblewrap",
                            child_result_describe(&result, arena));
    child_result_clear(&result);
    return outcome;
}
