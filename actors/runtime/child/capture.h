/* capture.h - keeps the head and the tail of a stream of any length, in bounded memory. */
#ifndef ACTORS_RUNTIME_CHILD_CAPTURE_H
#define ACTORS_RUNTIME_CHILD_CAPTURE_H
#include "actors/runtime/child/secrets.h"

struct capture;

/* Memory is taken as the bytes arrive. */
struct capture *capture_create(size_t bytes_max);
void capture_destroy(struct capture *capture);
void capture_append(struct capture *capture, const void *bytes, size_t size);

/* All that was appended, kept or not. */
size_t capture_total(const struct capture *capture);

/* At most bytes_max of the stream as valid, redacted text. A longer stream is cut between
 * characters, with a line in the middle that says how many bytes were left out. The text can be
 * longer than bytes_max: by that line, by redactions, and by two for each invalid byte.
 * Caller frees. */
char *capture_text(const struct capture *capture, const struct secrets *secrets);
#endif
