/* error.h - the reason for a failure, as one line for a person. */
#ifndef COMMON_BASE_ERROR_H
#define COMMON_BASE_ERROR_H
#include <glib.h>

struct error {
    char text[2048]; /* valid UTF-8; a longer reason is cut */
};

/* Both return -1, so that a failure is one statement. The arguments may point into err. */
int error_set(struct error *err, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Appends ": " and the text for errno, and leaves errno as it was. */
int error_set_errno(struct error *err, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* One line on standard error, for a process whose standard error is a log. */
void log_line(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Marks a parameter that a handler's signature demands and its body does not need. */
#define UNUSED G_GNUC_UNUSED
#endif
