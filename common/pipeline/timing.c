#include "common/pipeline/timing.h"

#include <string.h>

#include "common/base/limits.h"
#include "common/pipeline/cron.h"

/* GLib would also take a file's path, and POSIX's "UTC+2", which is two hours behind UTC. */
static GTimeZone *open_zone(const char *name)
{
    const char *allowed = strchr(name, '/') ? G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/_+-"
                                            : G_CSET_a_2_z G_CSET_A_2_Z;
    bool is_name = g_ascii_isalpha(*name) && !name[strspn(name, allowed)];
    return is_name ? g_time_zone_new_identifier(name) : NULL;
}

int64_t timing_next_ms(const struct timing *timing, int64_t from_ms, int64_t now_ms,
                       struct error *err)
{
    if (!timing->cron == !timing->every_ms)
        return error_set(err, "a schedule has either `cron` or `every`");
    if (timing->every_ms && timing->tz)
        return error_set(err, "`tz` goes with `cron`, since `every` counts elapsed time");
    if (timing->every_ms &&
        (timing->every_ms < 1000 || timing->every_ms > (int64_t)WAKEUP_DELAY_S_MAX * 1000))
        return error_set(err, "every must be from 1s to 30d");
    if (timing->every_ms)
        return now_ms + timing->every_ms - (now_ms - from_ms) % timing->every_ms;

    struct cron cron;
    if (cron_parse(timing->cron, &cron, err) < 0)
        return error_set(err, "cron: %s", err->text);
    g_autoptr(GTimeZone) zone = timing->tz ? open_zone(timing->tz) : g_time_zone_new_utc();
    if (!zone)
        return error_set(err,
                         "tz: there is no time zone \"%.64s\" on this host; give a name from "
                         "tzdata, such as Europe/London",
                         timing->tz);
    return cron_next(&cron, zone, now_ms / 1000) * 1000;
}
