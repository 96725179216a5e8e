/* wal_buffer.h - an SQLite VFS that joins neighbouring writes to the write-ahead log.
 *
 * SQLite makes two system calls for each page of a commit, and neither is aligned to the kernel's
 * pages. This makes one for many pages. All that is buffered is written before the log is synced or
 * read, so what is on disk after a sync is the same. It needs `synchronous = FULL`, under which
 * other processes are shown a commit only after its sync. */
#ifndef BROKER_STORE_WAL_BUFFER_H
#define BROKER_STORE_WAL_BUFFER_H

/* Registers the VFS if need be, and returns its name. */
const char *wal_buffer_vfs(void);
#endif
