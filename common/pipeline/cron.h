/* cron.h - crontab's five fields, and the times that they stand for in a time zone. */
#ifndef COMMON_PIPELINE_CRON_H
#define COMMON_PIPELINE_CRON_H
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/base/error.h"

#define CRON_BYTES_MAX 256

/* Each field has a bit for each value that it allows. Sunday is 0. */
struct cron {
    uint64_t minutes, hours, days, months, weekdays;
    bool takes_either_day; /* a date need match only one of `days` and `weekdays` */
};

/* Also refuses an expression that no date matches. */
int cron_parse(const char *text, struct cron *cron, struct error *err);

/* The first tick later than `after_s`. Both are seconds since 1970.
 *
 * A local time that the clocks skip ticks as they jump, and one that they repeat ticks only the
 * first time. An expression that allows every hour instead keeps its pace through both changes. */
int64_t cron_next(const struct cron *cron, GTimeZone *zone, int64_t after_s);
#endif
