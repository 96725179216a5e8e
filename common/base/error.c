#include "common/base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"

static int keep(struct error *err, const char *reason)
{
    g_autofree char *clean = text_from_bytes(reason, strlen(reason));
    g_strlcpy(err->text, clean, text_fit(clean, sizeof err->text - 1) + 1);
    return -1;
}

int error_set(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *reason = g_strdup_vprintf(format, args);
    va_end(args);
    return keep(err, reason);
}

int error_set_errno(struct error *err, const char *format, ...)
{
    int cause = errno;
    va_list args;
    va_start(args, format);
    g_autofree char *subject = g_strdup_vprintf(format, args);
    va_end(args);
    error_set(err, "%s: %s", subject, strerror(cause));
    errno = cause;
    return -1;
}

void log_line(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *raw = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *line = text_line_for_terminal(raw);
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format_iso8601(now);
    fprintf(stderr, "%s %s[%d]: %s\n", time, program_invocation_short_name, getpid(), line);
}
