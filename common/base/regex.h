/* regex.h - regular expressions that are compiled once. */
#ifndef COMMON_BASE_REGEX_H
#define COMMON_BASE_REGEX_H
#include <glib.h>

/* Compiles the pattern into the slot at the first call, and returns what the slot holds. The slot
 * is a static variable, and the pattern must be valid. Any thread may call it. */
const GRegex *regex_once(GRegex **slot, const char *pattern, GRegexCompileFlags flags);
#endif
