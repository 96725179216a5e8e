#include "actors/tools/builtin/versions.h"

#include <glib.h>
#include <stdint.h>

struct file_versions {
    GMutex lock;      /* for the notes, which tools that run at the same time may all make */
    GHashTable *seen; /* from a path to its struct stat */
    int64_t known_until_us;
};

struct file_versions *file_versions_create(void)
{
    struct file_versions *versions = g_new(struct file_versions, 1);
    g_mutex_init(&versions->lock);
    versions->seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    versions->known_until_us = g_get_real_time();
    return versions;
}

void file_versions_destroy(struct file_versions *versions)
{
    if (!versions)
        return;
    g_hash_table_unref(versions->seen);
    g_mutex_clear(&versions->lock);
    g_free(versions);
}

void file_versions_note(struct file_versions *versions, const char *path, const struct stat *status)
{
    if (!versions)
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&versions->lock);
    g_hash_table_insert(versions->seen, g_strdup(path), g_memdup2(status, sizeof *status));
}

void file_versions_note_command(struct file_versions *versions)
{
    if (!versions)
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&versions->lock);
    versions->known_until_us = g_get_real_time();
}

bool file_versions_is_current(const struct file_versions *versions, const char *path,
                              const struct stat *status)
{
    if (!versions)
        return true;
    const struct stat *seen = g_hash_table_lookup(versions->seen, path);
    if (seen)
        return file_is_same_version(seen, status);
    /* Not the modification time, which an archive or a copy can set to the future. */
    return (int64_t)status->st_ctim.tv_sec * G_USEC_PER_SEC + status->st_ctim.tv_nsec / 1000 <=
           versions->known_until_us;
}

bool file_is_same_version(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}
