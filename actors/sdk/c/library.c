/* library.c - what the library knows of itself: its version, and where troupe's programs are. */
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

#include "actors/sdk/c/troupe.h"
#include "common/host/process.h"

const char *troupe_version(void)
{
    return TROUPE_VERSION;
}

/* Finds troupe's programs relative to this library, which works in the build tree too. It runs at
 * load time, because the library's path may be relative and the host may later change directory. */
__attribute__((constructor)) static void find_programs(void)
{
    static char directory[PATH_MAX];
    Dl_info self;
    g_autofree char *file = dladdr(directory, &self) ? realpath(self.dli_fname, NULL) : NULL;
    if (!file)
        return;
    g_autofree char *parent = g_path_get_dirname(file);
    g_autofree char *programs = g_canonicalize_filename(PROGRAMS_FROM_LIBRARY, parent);
    g_strlcpy(directory, programs, sizeof directory);
    process_set_directory(directory);
}
