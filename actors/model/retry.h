/* retry.h - what a response says about trying again. The broker decides whether to. */
#ifndef ACTORS_MODEL_RETRY_H
#define ACTORS_MODEL_RETRY_H
#include "common/protocol/shape.h"

/* What a response's headers say about retrying. */
struct retry_advice {
    struct maybe_int should_retry; /* 0 or 1 */
    int64_t after_ms;              /* or 0 */
};

/* `header` gives a header's value, or NULL. */
struct retry_advice retry_advice_read(const char *(*header)(const void *context, const char *name),
                                      const void *context, int64_t now_wall_ms);

/* A number of units followed by `suffix`, in milliseconds. 0 for anything else, and for NULL. */
int64_t retry_parse_ms(const char *text, const char *suffix, int unit_ms);
#endif
