#include "actors/tools/sandbox/probe.h"

#include <string.h>
#include <unistd.h>

#include "actors/tools/sandbox/confine.h"
#include "actors/tools/sandbox/path.h"
#include "common/base/clock.h"

#define PROBE_MS_MAX 10000
#define WAY_OUT "Or set `sandbox: off`, which lets commands do all that you can"

const char *bubblewrap_find(struct error *err)
{
    static const char *const places[] = {"/usr/bin/bwrap", "/usr/local/bin/bwrap",
                                         "/run/current-system/sw/bin/bwrap"};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (access(places[i], X_OK) == 0)
            return places[i];
    error_set(err, "the sandbox needs bubblewrap, which is not in /usr/bin or /usr/local/bin; "
                   "install it, as with `sudo apt-get install bubblewrap`. " WAY_OUT);
    return NULL;
}

static bool setting_is(const char *name, const char *value)
{
    g_autoptr(Arena) arena = arena_create();
    const char *text = path_read(path_join("/proc/sys", name, arena), arena);
    return text && strcmp(text, value) == 0;
}

static const char *remedy_for(const char *complaint)
{
    if (strstr(complaint, "Unknown option"))
        return "install bubblewrap 0.8 or later";
    if (!g_regex_match_simple("namespace|[ug]id map|loopback|mount proc|slave|pivot_root",
                              complaint, 0, 0))
        return "check that this path exists and that you may enter the folders above it";
    if (setting_is("user/max_user_namespaces", "0\n"))
        return "user namespaces are off; run `sudo sysctl user.max_user_namespaces=15000`";
    if (setting_is("kernel/unprivileged_userns_clone", "0\n"))
        return "user namespaces are off; run `sudo sysctl kernel.unprivileged_userns_clone=1`";
    if (access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0 ||
        g_getenv("KUBERNETES_SERVICE_HOST"))
        return "this container forbids it; start it with --security-opt seccomp=unconfined "
               "--security-opt apparmor=unconfined --security-opt systempaths=unconfined";
    if (setting_is("kernel/apparmor_restrict_unprivileged_userns", "1\n"))
        return "AppArmor restricts user namespaces; give bwrap a profile with the `userns` rule, "
               "or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`";
    return "allow this user to create user namespaces";
}

void bubblewrap_explain(const char *complaint, struct error *err)
{
    g_autofree char *line = g_strstrip(g_strdelimit(g_strdup(complaint), "\n", ' '));
    const char *program = strstr(line, "execvp ");
    if (program)
        error_set(err,
                  "%s (in the sandbox); if it or its interpreter is outside the workspace and "
                  "PATH, add that folder to sandbox.read",
                  program + strlen("execvp "));
    else
        error_set(err, "the sandbox could not be set up (%s): %s. " WAY_OUT, line,
                  remedy_for(line));
}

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
