/* fuzz.h - what the fuzz targets share. A target does no network I/O and runs no command. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H
#include <string.h>

#include "common/protocol/shape_json.h"

/* Each target defines this, and aborts if a property does not hold for the input. */
void fuzz_one(struct bytes input, struct arena *arena);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
G_NORETURN void fuzz_fail(const char *file, int line, const char *condition);

/* Not NULL, and valid UTF-8. */
bool is_text(const char *text);
/* Text that is not empty, and that a terminal shows as it is, on one line. */
bool is_safe_line(const char *text);

/* The input as text, mended as troupe mends what it reads. */
char *fuzz_text(struct bytes input, struct arena *arena);
/* For choices that should vary between inputs, and be the same when one is replayed. */
guint32 fuzz_hash(struct bytes input);
/* Cuts the input into short pieces, each in a block of its own so that an overread shows. */
struct bytes_list fuzz_pieces(struct bytes input, struct arena *arena);
/* The path of a file in memory that holds the bytes. Caller closes *fd. */
const char *fuzz_file(struct bytes bytes, int *fd, struct arena *arena);

/* Requires that the struct is the same once it has been packed and unpacked. */
void require_round_trip(const struct shape *shape, const void *value, struct arena *arena);
#endif
