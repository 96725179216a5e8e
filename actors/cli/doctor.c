/* doctor.c - `troupe doctor`: tries each thing that troupe needs from this machine. */
#include "actors/cli/commands.h"

#include <sys/resource.h>
#include <unistd.h>

#include "actors/cli/print.h"
#include "actors/client/blocking.h"
#include "actors/loader/providers.h"
#include "actors/tools/builtin/ripgrep.h"
#include "actors/tools/sandbox/probe.h"
#include "common/host/distribution.h"
#include "common/host/process.h"

#define FILES_LEAST 1024

/* Each check describes what it found in `finding`, whether it passes or not. */
static int check_programs(struct error *finding)
{
    static const char *const names[] = {"troupe-broker", "troupe-worker", "troupe-spawner",
                                        "troupe-guardian", "troupe-sandbox"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = process_sibling(names[i]);
        if (access(path, X_OK) < 0)
            return error_set(finding, "%s is missing; keep troupe's programs side by side", path);
    }
    g_autofree char *directory = process_sibling("");
    error_set(finding, "version " TROUPE_VERSION ", in %s", directory);
    return 0;
}

static int check_broker(struct error *finding)
{
    g_autoptr(Arena) arena = arena_create();
    g_autoptr(Client) client = client_open(0, finding);
    struct msg answer;
    if (!client ||
        client_ask(client, (struct msg){.type = MSG_STATUS}, &answer, arena, finding) < 0)
        return -1;
    error_set(finding, "answers, with its journal in %s", client->home->path);
    return 0;
}

static int check_guardian(struct error *finding)
{
    g_autofree char *children = g_strdup_printf("/proc/self/task/%d/children", getpid());
    if (access(children, R_OK) < 0)
        return error_set(finding,
                         "this kernel lacks CONFIG_PROC_CHILDREN, so what a command leaves "
                         "running cannot be ended");
    error_set(finding, "can find what a command leaves running");
    return 0;
}

static int check_sandbox(struct error *finding)
{
    g_autofree char *guardian = process_sibling("troupe-guardian");
    if (sandbox_probe(guardian, finding) < 0)
        return -1;
    error_set(finding, "ran a command under bubblewrap");
    return 0;
}

static bool is_on_path(const char *program)
{
    g_autofree char *path = g_find_program_in_path(program);
    return path != NULL;
}

/* Debian and Fedora have the same names for these packages. */
static int check_packages(struct error *finding)
{
    g_autoptr(GTimeZone) zone = g_time_zone_new_identifier("Europe/London");
    const struct {
        const char *name;
        bool is_installed;
    } packages[] = {
        {"diffutils", is_on_path("diff")},
        {"git", is_on_path("git")},
        {"ripgrep", ripgrep_is_installed()},
        {"tzdata", zone != NULL},
    };
    g_autoptr(GString) missing = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(packages); i++)
        if (!packages[i].is_installed)
            g_string_append_printf(missing, " %s", packages[i].name);
    if (missing->len)
        return error_set(finding, "run `%s%s`", distribution_install_command(), missing->str);
    error_set(finding, "found diff, git, ripgrep and the time zones");
    return 0;
}

static int check_files(struct error *finding)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    bool enough = files.rlim_max >= FILES_LEAST;
    error_set(finding, "up to %ju may be open, and each actor takes one%s",
              (uintmax_t)files.rlim_max, enough ? "" : "; raise `ulimit -Hn`");
    return enough ? 0 : -1;
}

/* A missing key is never a failure, because local models need none. */
static int check_keys(struct error *finding)
{
    g_autoptr(GString) set = g_string_new(NULL);
    const char *name;
    for (size_t i = 0; (name = providers_key_variable(i)); i++)
        if (g_getenv(name) && *g_getenv(name))
            g_string_append_printf(set, "%s%s", set->len ? ", " : "set: ", name);
    error_set(finding, "%s",
              set->len ? set->str : "none is set for a built-in provider; local models need none");
    return 0;
}

static const struct {
    const char *name;
    int (*run)(struct error *finding);
} checks[] = {
    {"programs", check_programs}, {"broker", check_broker},     {"guardian", check_guardian},
    {"sandbox", check_sandbox},   {"packages", check_packages}, {"files", check_files},
    {"keys", check_keys},
};

int cli_doctor(const struct options *options, UNUSED struct arena *arena)
{
    g_autoptr(json_t) findings = json_array();
    bool all_well = true;
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        struct error finding;
        bool ok = checks[i].run(&finding) == 0;
        all_well &= ok;
        json_array_append_new(findings, json_pack("{ss sb ss}", "name", checks[i].name, "ok", ok,
                                                  "detail", finding.text));
        if (!options->json) {
            print(stdout, ok ? GREEN : RED, "%-9s", ok ? "ok" : "missing");
            print(stdout, PLAIN, "%-10s%s\n", checks[i].name, finding.text);
        }
    }
    if (options->json)
        print_json(json_incref(findings));
    return all_well ? EXIT_DONE : EXIT_FAILED;
}
