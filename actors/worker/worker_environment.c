#include "actors/worker/worker_environment.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/sha256.h"
#include "common/pipeline/variables.h"

/* With its NUL, so that no two lists of texts run together in the same way. */
static void add(GString *facts, const char *text)
{
    g_string_append_len(facts, text, (gssize)strlen(text) + 1);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void add_variables(GString *facts)
{
    g_auto(GStrv) names = g_listenv();
    qsort(names, g_strv_length(names), sizeof *names, compare_names);
    for (char **name = names; *name; name++) {
        const char *value = variables_is_set_by_shell(*name) ? NULL : g_getenv(*name);
        add(facts, *name);
        add(facts, value ? value : "");
    }
}

static bool add_credentials(GString *facts)
{
    static const char *const inherited[] = {
        "Umask", "Uid", "Gid", "Groups", "Cap", "NoNew", "Seccomp", "Cpus_allowed", "Mems_allowed"};
    g_autofree char *status = NULL;
    if (!g_file_get_contents("/proc/self/status", &status, NULL, NULL))
        return false;
    g_auto(GStrv) lines = g_strsplit(status, "\n", -1);
    for (char **line = lines; *line; line++)
        for (size_t i = 0; i < G_N_ELEMENTS(inherited); i++)
            if (g_str_has_prefix(*line, inherited[i]))
                add(facts, *line);
    return true;
}

/* A file that this kernel does not have counts as empty, here and below. */
static void add_confinement(GString *facts)
{
    static const char *const paths[] = {"/proc/self/limits", "/proc/self/cgroup",
                                        "/proc/self/attr/current", "/proc/self/oom_score_adj"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autofree char *text = NULL;
        add(facts, g_file_get_contents(paths[i], &text, NULL, NULL) ? text : "");
    }
    g_string_append_printf(facts, "%d %d\n", getpriority(PRIO_PROCESS, 0), sched_getscheduler(0));
}

/* The program's own file stands for its version. */
static void add_identities(GString *facts)
{
    static const char *const names[] = {"exe",    "root",   "ns/mnt", "ns/net",    "ns/user",
                                        "ns/pid", "ns/ipc", "ns/uts", "ns/cgroup", "ns/time"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_strconcat("/proc/self/", names[i], NULL);
        struct stat file = {0};
        stat(path, &file);
        g_string_append_printf(facts, "%ju %ju\n", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    }
}

const char *worker_environment_digest(struct arena *arena)
{
    g_autoptr(GString) facts = g_string_new(NULL);
    if (!add_credentials(facts))
        return NULL;
    add_confinement(facts);
    add_identities(facts);
    add_variables(facts);
    return arena_text(arena, sha256_of(facts->str, facts->len).text);
}
