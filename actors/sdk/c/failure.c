#include "actors/sdk/c/failure.h"

#include <string.h>

#include "common/base/limits.h"

int failure_set(struct troupe_error *out, enum troupe_code code, const char *format, ...)
{
    if (!out)
        return -1;
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    struct error line; /* error_set truncates on a character boundary */
    error_set(&line, "%s", text);
    out->code = code;
    g_strlcpy(out->message, line.text, sizeof out->message);
    return -1;
}

int failure_pass_on(struct troupe_error *out, const struct error *cause)
{
    return failure_set(out, TROUPE_ERROR_FAILED, "%s", cause->text);
}

int failure_check_text(struct troupe_error *out, const char *what, const char *text)
{
    if (!text)
        return failure_set(out, TROUPE_ERROR_INVALID, "%s is missing", what);
    if (strlen(text) > TEXT_BYTES_MAX)
        return failure_set(out, TROUPE_ERROR_INVALID, "%s is larger than %zu MiB", what,
                           TEXT_BYTES_MAX / MIB);
    return g_utf8_validate(text, -1, NULL)
               ? 0
               : failure_set(out, TROUPE_ERROR_INVALID, "%s is not UTF-8", what);
}
