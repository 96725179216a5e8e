/* plain_chunk.h - a chat stream has a chunk for each token, and parsing them as JSON would be most
 * of what a call costs. Nearly all are plain: they hold only text, reasoning or the reason for
 * stopping. This recognises those, and leaves any other to the parser. tests/fuzz/chat_chunk_fuzz.c
 * requires that both read a chunk alike. */
#ifndef ACTORS_MODEL_PLAIN_CHUNK_H
#define ACTORS_MODEL_PLAIN_CHUNK_H
#include <glib.h>
#include <stdbool.h>

/* The members of these names in its one choice. Each is "" if it is absent or null. */
struct plain_chunk {
    const char *content, *reasoning_content, *reasoning, *finish_reason;
};

/* The chunk starts with `{`, and has a NUL after it. If it is plain, its texts are unescaped where
 * they lie, and `plain` points to them.
 *
 * Either way, `envelope` becomes the start of the chunk: the brace, and then members such as the id
 * and the date, each with its comma. If the last chunk's is given, it is not scanned again. */
bool plain_chunk_read(char *chunk, size_t size, GString *envelope, struct plain_chunk *plain);
#endif
