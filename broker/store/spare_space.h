/* spare_space.h - disk space that an SQLite journal sets aside, in a file next to it.
 *
 * Deleting rows needs room in the write-ahead log, so without this a journal that had filled its
 * disk could never be pruned. */
#ifndef BROKER_STORE_SPARE_SPACE_H
#define BROKER_STORE_SPARE_SPACE_H
#include <stdint.h>

struct spare_space;

struct spare_space *spare_space_create(const char *journal_path);
/* The file stays. */
void spare_space_destroy(struct spare_space *spare);

/* Call it after each commit. If the disk has no room for more, it keeps what it has. */
void spare_space_grow(struct spare_space *spare, int64_t bytes_written);
/* Gives the space back to the file system. */
void spare_space_release(struct spare_space *spare);
#endif
