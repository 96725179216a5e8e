/* snapshot.h - a private copy of a user's file. A table is read more than once, so it must not be a
 * pipe, and must not change if the user saves the file again meanwhile. */
#ifndef ACTORS_TABLE_SNAPSHOT_H
#define ACTORS_TABLE_SNAPSHOT_H
#include <stdio.h>

#include "common/base/error.h"

/* The copy is UTF-8 with no byte order mark, and every line of it ends in LF. It is positioned at
 * its start; close it with scratch_close. `name` is for errors. */
FILE *snapshot_take(int fd, const char *name, struct error *err);
#endif
