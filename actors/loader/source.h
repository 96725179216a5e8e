/* source.h - the text of a file that a person gave us, and errors that point into it. */
#ifndef ACTORS_LOADER_SOURCE_H
#define ACTORS_LOADER_SOURCE_H
#include "common/base/arena.h"
#include "common/base/error.h"

struct source {
    const char *path;    /* as the user wrote it */
    const char *text;    /* UTF-8, with no byte order mark or CRLF */
    struct arena *arena; /* for the text and all that is made from it */
    struct error *err;
};

/* Sets source->text. The path may be a pipe. */
int source_read(struct source *source, size_t bytes_max);

/* Sets the error to "PATH:LINE: ...", as one printable line, and returns -1. Line 0 is left out. */
int source_fail(const struct source *source, size_t line, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* The line that holds this byte of the text. */
size_t source_line_at(const struct source *source, size_t offset);

/* For an error: in double quotes, and shortened so that the remedy still fits after it. */
const char *source_quote(const struct source *source, const char *text);
#endif
