/* reveal.h - text for a person who approves it, in which no character is hidden.
 *
 * A character that is invisible, or that passes for a space or a line break, is written as
 * <U+200B>, and so is a space at the end of a line. A tab is marked with ⇥, and a newline that ends
 * the text with ⏎. Where the text itself has one of these marks, that is written as a code point
 * too, so no two texts look alike. The dashboard's reveal.js has the same notation.
 *
 * The caller frees every result. */
#ifndef COMMON_BASE_REVEAL_H
#define COMMON_BASE_REVEAL_H
#include "common/base/json.h"

char *reveal_text(const char *text);
/* For a name or a path: newlines and tabs are written as code points too. */
char *reveal_line(const char *text);

/* "NAME: VALUE". A value of several lines follows its name, indented. */
char *reveal_argument(const char *name, const json_t *value);
/* The tool's name, and then each argument. `arguments` need not be valid JSON. */
char *reveal_call(const char *tool, const char *arguments);

/* Valid JSON as JSON of the same value, on one line, with \u escapes for the hidden characters. */
char *reveal_json(const char *json);
#endif
