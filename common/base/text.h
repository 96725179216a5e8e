/* text.h - "text" everywhere in troupe is valid UTF-8 with no NUL. These make and keep it so. */
#ifndef COMMON_BASE_TEXT_H
#define COMMON_BASE_TEXT_H
#include <stdbool.h>
#include <stddef.h>

/* Each invalid byte and NUL becomes U+FFFD. Caller frees. */
char *text_from_bytes(const char *bytes, size_t size);

/* The text of a file as people save it: no byte order mark, and LF for CRLF. NULL if it is not
 * UTF-8, with the first bad line in *bad_line. Caller frees. */
char *text_from_file(const char *bytes, size_t size, size_t *bad_line);

/* The length of the longest prefix of at most bytes_max that ends on a character boundary. */
size_t text_fit(const char *text, size_t bytes_max);

bool text_is_blank(const char *text);

/* Control characters other than newline and tab, and those that reorder a line, become visible
 * escapes, of the form that JSON has too. Caller frees. */
char *text_for_terminal(const char *text);
/* The same, and newlines and tabs become spaces. */
char *text_line_for_terminal(const char *text);
#endif
