#include "common/host/capacity.h"

#include <glib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/limits.h"

/* An actor has three threads and needs under half a MiB. The rest of a slot's share is for its
 * commands, for warm actors and for the user's other programs. */
#define TASKS_PER_SLOT 8
#define BYTES_PER_SLOT (4 * MIB)
#define CGROUPS "/sys/fs/cgroup"

/* UINT64_MAX if the file is missing or says "max". */
static uint64_t read_limit(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autofree char *text = NULL;
    uint64_t limit =
        g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoull(text, NULL, 10) : 0;
    return limit ? limit : UINT64_MAX;
}

/* The least that this process's control group, or one above it, allows. */
static uint64_t cgroup_limit(const char *name)
{
    g_autofree char *groups = NULL;
    char *own = g_file_get_contents("/proc/self/cgroup", &groups, NULL, NULL)
                    ? strstr(groups, "0::/")
                    : NULL;
    g_autofree char *directory = g_strconcat(CGROUPS, own ? g_strchomp(own + 3) : "", NULL);
    uint64_t least = UINT64_MAX;
    for (; strlen(directory) >= strlen(CGROUPS); *strrchr(directory, '/') = '\0') {
        uint64_t limit = read_limit(directory, name);
        least = MIN(least, limit);
    }
    return least;
}

int64_t capacity_slots(void)
{
    struct rlimit processes;
    getrlimit(RLIMIT_NPROC, &processes);
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t bounds[] = {processes.rlim_cur / TASKS_PER_SLOT,
                         read_limit("/proc/sys/kernel", "pid_max") / TASKS_PER_SLOT,
                         cgroup_limit("pids.max") / TASKS_PER_SLOT, memory / BYTES_PER_SLOT,
                         cgroup_limit("memory.max") / BYTES_PER_SLOT};
    uint64_t slots = UINT64_MAX;
    for (size_t i = 0; i < G_N_ELEMENTS(bounds); i++)
        slots = MIN(slots, bounds[i]);
    return (int64_t)slots;
}
