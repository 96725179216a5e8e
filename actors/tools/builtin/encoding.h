/* encoding.h - tells text in UTF-16 and UTF-32, which is full of NUL bytes, from binary data. */
#ifndef ACTORS_TOOLS_BUILTIN_ENCODING_H
#define ACTORS_TOOLS_BUILTIN_ENCODING_H
#include <stddef.h>

/* Goes by the start of a file. Returns a name for iconv, or NULL for any other file. */
const char *wide_encoding_of(const char *bytes, size_t size);
#endif
