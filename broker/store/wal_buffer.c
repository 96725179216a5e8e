#include "broker/store/wal_buffer.h"

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <string.h>

/* SQLite's own VFS takes less than 128 KiB in one write. */
#define BUFFER_BYTES (120 * 1024)

/* The default VFS's file follows this in memory. */
struct buffered_file {
    sqlite3_file base;
    char *buffer;
    sqlite3_int64 offset; /* in the file, of the buffer's start */
    int size;
};

static sqlite3_file *inner(sqlite3_file *file)
{
    return (sqlite3_file *)((struct buffered_file *)file + 1);
}

static int flush(sqlite3_file *file)
{
    struct buffered_file *self = (struct buffered_file *)file;
    int size = self->size;
    self->size = 0;
    return size ? inner(file)->pMethods->xWrite(inner(file), self->buffer, size, self->offset)
                : SQLITE_OK;
}

static int on_write(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    struct buffered_file *self = (struct buffered_file *)file;
    bool fits = offset == self->offset + self->size && size <= BUFFER_BYTES - self->size;
    int status = fits ? SQLITE_OK : flush(file);
    if (status)
        return status;
    if (size > BUFFER_BYTES)
        return inner(file)->pMethods->xWrite(inner(file), data, size, offset);
    self->offset = offset - self->size;
    memcpy(self->buffer + self->size, data, (size_t)size);
    self->size += size;
    return SQLITE_OK;
}

static int on_close(sqlite3_file *file)
{
    int flushed = flush(file);
    int closed = inner(file)->pMethods->xClose(inner(file));
    g_free(((struct buffered_file *)file)->buffer);
    return flushed ? flushed : closed;
}

static int on_read(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
    int status = flush(file);
    return status ? status : inner(file)->pMethods->xRead(inner(file), data, size, offset);
}

static int on_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    int status = flush(file);
    return status ? status : inner(file)->pMethods->xTruncate(inner(file), size);
}

static int on_sync(sqlite3_file *file, int flags)
{
    int status = flush(file);
    return status ? status : inner(file)->pMethods->xSync(inner(file), flags);
}

static int on_file_size(sqlite3_file *file, sqlite3_int64 *size)
{
    int status = flush(file);
    return status ? status : inner(file)->pMethods->xFileSize(inner(file), size);
}

static int on_lock(sqlite3_file *file, int level)
{
    return inner(file)->pMethods->xLock(inner(file), level);
}

static int on_unlock(sqlite3_file *file, int level)
{
    return inner(file)->pMethods->xUnlock(inner(file), level);
}

static int on_check_lock(sqlite3_file *file, int *is_reserved)
{
    return inner(file)->pMethods->xCheckReservedLock(inner(file), is_reserved);
}

static int on_control(sqlite3_file *file, int operation, void *argument)
{
    return inner(file)->pMethods->xFileControl(inner(file), operation, argument);
}

static int on_sector_size(sqlite3_file *file)
{
    return inner(file)->pMethods->xSectorSize(inner(file));
}

static int on_characteristics(sqlite3_file *file)
{
    return inner(file)->pMethods->xDeviceCharacteristics(inner(file));
}

static int on_open(G_GNUC_UNUSED sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags,
                   int *opened_flags)
{
    static const sqlite3_io_methods methods = {
        1,          on_close,       on_read,           on_write,  on_truncate,
        on_sync,    on_file_size,   on_lock,           on_unlock, on_check_lock,
        on_control, on_sector_size, on_characteristics};
    sqlite3_vfs *usual = sqlite3_vfs_find(NULL);
    if (!(flags & SQLITE_OPEN_WAL))
        return usual->xOpen(usual, path, file, flags, opened_flags);
    struct buffered_file *self = (struct buffered_file *)file;
    *self = (struct buffered_file){0};
    int status = usual->xOpen(usual, path, inner(file), flags, opened_flags);
    if (inner(file)->pMethods)
        *self = (struct buffered_file){{&methods}, g_malloc((size_t)BUFFER_BYTES)};
    return status;
}

const char *wal_buffer_vfs(void)
{
    static sqlite3_vfs vfs;
    if (!vfs.zName) {
        vfs = *sqlite3_vfs_find(NULL);
        vfs.szOsFile += (int)sizeof(struct buffered_file);
        vfs.zName = "wal-buffer";
        vfs.xOpen = on_open;
        sqlite3_vfs_register(&vfs, false);
    }
    return vfs.zName;
}
