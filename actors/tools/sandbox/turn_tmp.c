#include "actors/tools/sandbox/turn_tmp.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "actors/tools/sandbox/folder_walk.h"
#include "actors/tools/sandbox/path.h"
#include "common/base/clock.h"
#include "common/base/sha256.h"

#define MEASURE_MS_MAX 30000
#define BLOCK_BYTES 512
#define SECONDS_PER_DAY 86400L

const char *turn_tmp_path(const char *state_directory, const char *run, int64_t turn,
                          struct arena *arena)
{
    /* A client may choose a run's id. */
    struct sha256_text digest = sha256_of_text(run);
    return arena_printf(arena, "%s/tmp/%.24s-%jd", state_directory, digest.text, (intmax_t)turn);
}

void turn_tmp_remove(const char *folder)
{
    if (rmdir(folder) == 0 || !g_file_test(folder, G_FILE_TEST_EXISTS))
        return;
    /* Some programs, Go among them, leave folders that cannot be written to. */
    const char *argv[] = {"/bin/sh", "-c", "chmod -R u+rwX -- \"$0\"; rm -rf -- \"$0\"", folder,
                          NULL};
    const char *env[] = {"PATH=/usr/bin:/bin:/run/current-system/sw/bin", NULL};
    g_spawn_sync(NULL, (char **)argv, (char **)env, G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, NULL,
                 NULL, NULL, NULL);
}

static void remove_abandoned(const char *parent, struct arena *arena)
{
    struct texts names = path_children(parent, arena);
    EACH (name, names) {
        const char *folder = path_join(parent, *name, arena);
        struct stat status;
        if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
            status.st_ctime < time(NULL) - TURN_TMP_DAYS_KEPT * SECONDS_PER_DAY)
            turn_tmp_remove(folder);
    }
}

int turn_tmp_prepare(const char *folder, struct error *err)
{
    /* This also sets the time that remove_abandoned reads. */
    if (chmod(folder, S_IRWXU) == 0)
        return 0;
    g_autoptr(Arena) arena = arena_create();
    remove_abandoned(path_parent(folder, arena), arena);
    if (g_mkdir_with_parents(folder, S_IRWXU) < 0)
        return error_set_errno(err, "cannot make %s, the sandbox's /tmp", folder);
    return 0;
}

static enum walk_action add_size(void *context, const struct walk_entry *entry)
{
    struct stat status;
    if (fstatat(entry->folder_fd, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        *(int64_t *)context += status.st_blocks * BLOCK_BYTES /
                               (int64_t)(S_ISDIR(status.st_mode) ? 1 : MAX(status.st_nlink, 1));
    return WALK_ENTER;
}

int64_t turn_tmp_bytes(const char *folder)
{
    int64_t bytes = 0;
    struct time_limit time_limit = {.deadline_ms = clock_monotonic_ms() + MEASURE_MS_MAX};
    struct walk walk = {.visit = add_size, .context = &bytes, .time_limit = &time_limit};
    return walk_path(&walk, folder) ? bytes : INT64_MAX;
}
