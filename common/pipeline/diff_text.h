/* diff_text.h - the message in which later participants see an isolated step's changes. */
#ifndef COMMON_PIPELINE_DIFF_TEXT_H
#define COMMON_PIPELINE_DIFF_TEXT_H
#include "common/base/limits.h"
#include "common/protocol/shape.h"

#define DIFF_TEXT_BYTES_MAX (64 * KIB)

/* `start` is the beginning of a patch of `size` bytes, or all of it. The content of binary files is
 * left out, and so is what comes after the limit. Caller frees. */
char *diff_text_for(const char *name, struct bytes start, size_t size);
#endif
