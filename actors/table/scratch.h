/* scratch.h - temporary files, which keep a table of any size out of memory. */
#ifndef ACTORS_TABLE_SCRATCH_H
#define ACTORS_TABLE_SCRATCH_H
#include <stdbool.h>
#include <stdio.h>

#include "common/base/error.h"

/* A file with no name, so nothing is left if the process is killed. With a NULL directory it is in
 * $TMPDIR. */
FILE *scratch_open(const char *directory, struct error *err);
/* Accepts NULL. */
void scratch_close(FILE *file);
/* Fails if any read or write of the file has failed, as on a full disk. */
int scratch_check(FILE *file, struct error *err);

/* Replaces `line` with the next one, without its newline. Of a longer line it keeps one byte more
 * than bytes_max. False at the end of the file. */
bool scratch_read_line(FILE *file, GString *line, size_t bytes_max);
#endif
