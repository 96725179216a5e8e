/* pattern.h - regular expressions in ECMAScript's dialect, with a bound on the cost of a search. */
#ifndef COMMON_SCHEMA_PATTERN_H
#define COMMON_SCHEMA_PATTERN_H
#include "common/base/error.h"

enum pattern_verdict { PATTERN_ABSENT, PATTERN_FOUND, PATTERN_TOO_COSTLY };

struct pattern;

struct pattern *pattern_create(const char *source, struct error *err);
void pattern_destroy(struct pattern *pattern);

/* The text is UTF-8, and may hold NUL. */
enum pattern_verdict pattern_search(const struct pattern *pattern, const char *text, size_t size);
#endif
