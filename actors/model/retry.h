/* retry.h - when to try again. */
#ifndef ACTORS_MODEL_RETRY_H
#define ACTORS_MODEL_RETRY_H
#include "common/protocol/shape.h"

/* A provider that asks for a longer wait has failed the call. */
#define RETRY_AFTER_MS_MAX ((int64_t)10 * 60 * 1000)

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

/* How long to wait before retry number `retry`, from 1. `random` is from 0 to 1. */
int64_t retry_backoff_ms(int retry, int64_t retry_after_ms, double random);
#endif
