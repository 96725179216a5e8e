#include "actors/tools/sandbox/process_usage.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

/* NULL if the process has gone, or hides this file. */
static char *read_proc(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return NULL;
    return text;
}

static int64_t field_bytes(const char *text, const char *label)
{
    const char *at = text ? strstr(text, label) : NULL;
    return at ? strtoll(at + strlen(label), NULL, 10) * 1024 : 0;
}

static int64_t memory_of(pid_t pid, bool exact)
{
    g_autofree char *shares = exact ? read_proc(pid, "smaps_rollup") : NULL;
    if (shares)
        return field_bytes(shares, "\nPss_Anon:") + field_bytes(shares, "\nPss_Shmem:") +
               field_bytes(shares, "\nSwapPss:");
    g_autofree char *status = read_proc(pid, "status");
    return field_bytes(status, "\nRssAnon:") + field_bytes(status, "\nRssShmem:") +
           field_bytes(status, "\nVmSwap:");
}

/* Appends its children, which each thread lists apart. Returns its number of further threads. */
static int64_t visit(pid_t pid, GArray *processes)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);
    int64_t count = 0;
    for (const char *thread; threads && (thread = g_dir_read_name(threads)); count++) {
        g_autofree char *name = g_strdup_printf("task/%s/children", thread);
        g_autofree char *children = read_proc(pid, name);
        pid_t child;
        for (char *at = children; at && (child = (pid_t)strtol(at, &at, 10)) > 0;)
            g_array_append_val(processes, child);
    }
    return MAX(count - 1, 0);
}

struct process_usage process_usage_measure(pid_t root, int64_t tasks_max, bool exact)
{
    g_autoptr(GArray) processes = g_array_new(FALSE, FALSE, sizeof(pid_t));
    visit(root, processes);
    int64_t threads = 0, memory_bytes = 0;
    for (unsigned i = 0; i < processes->len && processes->len + threads <= tasks_max; i++) {
        pid_t pid = g_array_index(processes, pid_t, i);
        threads += visit(pid, processes);
        memory_bytes += memory_of(pid, exact);
    }
    return (struct process_usage){processes->len + threads, memory_bytes};
}
