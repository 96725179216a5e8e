#include "actors/tools/sandbox/resource_limits.h"

#include <unistd.h>

#include "common/base/limits.h"

#define GIB ((int64_t)1024 * (int64_t)MIB)
#define PROCESSES_DEFAULT_MIN 4096
/* Test runners start a worker for each core, and many runtimes a thread for each core in each. */
#define PROCESSES_DEFAULT_PER_CORE 128
#define FILE_BYTES_DEFAULT (16 * GIB)

static int64_t bytes_or(int64_t mebibytes, int64_t otherwise)
{
    return mebibytes > 0 ? mebibytes * (int64_t)MIB : otherwise;
}

struct resource_limits resource_limits_of(const struct sandbox *sandbox)
{
    int64_t memory = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t processes =
        MAX(PROCESSES_DEFAULT_MIN, PROCESSES_DEFAULT_PER_CORE * (int64_t)g_get_num_processors());
    return (struct resource_limits){
        .processes = sandbox->max_processes > 0 ? sandbox->max_processes : processes,
        .memory_bytes = bytes_or(sandbox->max_memory_mb, memory / 4 * 3),
        .tmp_bytes = bytes_or(sandbox->max_tmp_mb, MIN(memory / 2, MAX(memory / 8, GIB))),
        .file_bytes = bytes_or(sandbox->max_file_mb, FILE_BYTES_DEFAULT),
    };
}
