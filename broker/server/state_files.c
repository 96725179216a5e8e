#include "broker/server/state_files.h"

#include <errno.h>
#include <sys/stat.h>

static const char *const names[] = {HOME_JOURNAL, HOME_JOURNAL "-wal", HOME_BROKER_SOCKET,
                                    HOME_EVENTS_SOCKET};

struct state_files {
    const struct home *home;
    ino_t inodes[G_N_ELEMENTS(names)]; /* 0 for a file that was never there */
};

struct state_files *state_files_note(const struct home *home)
{
    struct state_files files = {home};
    struct stat status;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (fstatat(home->directory_fd, names[i], &status, 0) == 0)
            files.inodes[i] = status.st_ino;
    return g_memdup2(&files, sizeof files);
}

static bool is_gone(const struct state_files *files, size_t index)
{
    struct stat status;
    return fstatat(files->home->directory_fd, names[index], &status, 0) == 0
               ? status.st_ino != files->inodes[index]
               : errno == ENOENT;
}

int state_files_check(const struct state_files *files, struct error *err)
{
    if (home_check(files->home, err) < 0)
        return -1;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (files->inodes[i] && is_gone(files, i))
            return error_set(err, "%s/%s was deleted or moved while troupe was using it",
                             files->home->path, names[i]);
    return 0;
}
