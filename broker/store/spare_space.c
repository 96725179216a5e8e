#include "broker/store/spare_space.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/limits.h"

/* Room to copy a full write-ahead log into the database, and as much again for deletions. A small
 * journal needs only twice its own size. */
#define SPARE_BYTES_MAX ((int64_t)(8 * MIB))
#define STEP_BYTES ((int64_t)(256 * KIB))

struct spare_space {
    char *path;
    int64_t journal_bytes; /* an estimate */
    int64_t requested_bytes;
};

struct spare_space *spare_space_create(const char *journal_path)
{
    struct stat status;
    /* Not named after the journal, or a backup of journal.db* would copy it too. */
    g_autofree char *folder = g_path_get_dirname(journal_path);
    struct spare_space spare = {g_build_filename(folder, "spare-space", NULL),
                                stat(journal_path, &status) == 0 ? status.st_size : 0};
    return g_memdup2(&spare, sizeof spare);
}

void spare_space_destroy(struct spare_space *spare)
{
    g_free(spare->path);
    g_free(spare);
}

void spare_space_grow(struct spare_space *spare, int64_t bytes_written)
{
    spare->journal_bytes += bytes_written;
    int64_t wanted = MIN((2 * spare->journal_bytes / STEP_BYTES + 2) * STEP_BYTES, SPARE_BYTES_MAX);
    if (wanted <= spare->requested_bytes)
        return;
    spare->requested_bytes = wanted;
    int fd = open(spare->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    /* In steps, so that a nearly full disk gives what it can. */
    off_t size = lseek(fd, 0, SEEK_END);
    while (size < wanted && posix_fallocate(fd, size, STEP_BYTES) == 0)
        size += STEP_BYTES;
    close(fd);
}

void spare_space_release(struct spare_space *spare)
{
    unlink(spare->path);
    spare->requested_bytes = 0;
}
