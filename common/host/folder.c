#include "common/host/folder.h"

#include <ftw.h>
#include <stdio.h>

#include "common/base/error.h"

#define OPEN_FOLDERS_MAX 16

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *place)
{
    return remove(path);
}

void folder_remove(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS);
}
