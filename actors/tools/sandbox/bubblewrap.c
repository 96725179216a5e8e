#include "actors/tools/sandbox/bubblewrap.h"

#include <string.h>
#include <unistd.h>

#include "actors/tools/sandbox/path.h"
#include "common/host/distribution.h"

#define WAY_OUT "Or set `sandbox: off`, which lets commands do all that you can"

const char *bubblewrap_find(struct error *err)
{
    static const char *const candidates[] = {"/usr/bin/bwrap", "/usr/local/bin/bwrap",
                                             "/run/current-system/sw/bin/bwrap"};
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++)
        if (access(candidates[i], X_OK) == 0)
            return candidates[i];
    error_set(err,
              "the sandbox needs bubblewrap, which is not in /usr/bin or /usr/local/bin; "
              "install it, as with `%s bubblewrap`. " WAY_OUT,
              distribution_install_command());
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
        return "AppArmor restricts user namespaces, as on Ubuntu 24.04; allow them to bubblewrap "
               "alone with `sudo apt-get install apparmor-profiles && "
               "sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ "
               "&& "
               "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`";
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
