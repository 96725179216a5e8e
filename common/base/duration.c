#include "common/base/duration.h"

#include <glib.h>
#include <string.h>

#define SECONDS_MAX (100 * 365.25 * 86400)

bool duration_parse(const char *text, int64_t *duration_ms)
{
    static const char units[] = "smhdw";
    static const double unit_seconds[] = {1, 60, 3600, 86400, 604800};
    if (!g_regex_match_simple("^(0|([0-9]{1,12}(\\.[0-9]{1,6})? ?[smhdw] ?){1,5})\\z", text,
                              G_REGEX_RAW, 0))
        return false;
    double seconds = 0;
    for (char *at = (char *)text; at[strspn(at, "0 ")]; at++) {
        double count = g_ascii_strtod(at, &at);
        at += *at == ' ';
        seconds += count * unit_seconds[strchr(units, *at) - units];
    }
    *duration_ms = (int64_t)(MIN(seconds, SECONDS_MAX) * 1000);
    return seconds <= SECONDS_MAX;
}
