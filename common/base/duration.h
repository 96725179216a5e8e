/* duration.h - lengths of time as people write them. */
#ifndef COMMON_BASE_DURATION_H
#define COMMON_BASE_DURATION_H
#include <stdbool.h>
#include <stdint.h>

/* "90s", "5m", "1.5h", "1h30m", "7d", "2w", or "0". False for anything else, or over a century. */
bool duration_parse(const char *text, int64_t *duration_ms);
#endif
