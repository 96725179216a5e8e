/* failure.h - reasons as the library's users get them. Each function returns -1, and accepts a NULL
 * `out`. */
#ifndef ACTORS_SDK_C_FAILURE_H
#define ACTORS_SDK_C_FAILURE_H
#include "actors/client/remedy.h"
#include "actors/sdk/c/troupe.h"
#include "common/base/error.h"

int failure_set(struct troupe_error *out, enum troupe_code code, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* As TROUPE_ERROR_FAILED. */
int failure_pass_on(struct troupe_error *out, const struct error *cause);

/* 0 for UTF-8 that fits a message. */
int failure_check_text(struct troupe_error *out, const char *what, const char *text);
/* For an error of the broker's, which has that code. */
int failure_of_refusal(struct troupe_error *out, enum refusal code, const char *error);
/* Names the library's own functions. */
remedy_wording failure_remedy;
#endif
