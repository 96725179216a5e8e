#include "common/pipeline/cron.h"

#include <string.h>

#define DAY_S 86400
#define ALL_HOURS ((UINT64_C(1) << 24) - 1)
#define JULIAN_DAY_OF_1970 719163
/* The longest wait is for a 29th of February on one day of the week. */
#define SEARCH_DAYS (41 * 366)

struct field {
    const char *what;
    unsigned min, max;
    const char *names; /* of its values from `min` on, three letters each; or NULL */
};

static const struct field fields[] = {
    {"minute", 0, 59},
    {"hour", 0, 23},
    {"day of the month", 1, 31},
    {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
    {"day of the week", 0, 7, "sunmontuewedthufrisat"},
};

static bool has(uint64_t bits, unsigned value)
{
    return bits >> value & 1;
}

static bool parse_value(const struct field *field, const char *text, guint64 *value)
{
    for (size_t i = 0; field->names && field->names[3 * i]; i++) {
        if (strlen(text) == 3 && g_ascii_strncasecmp(text, field->names + 3 * i, 3) == 0) {
            *value = field->min + i;
            return true;
        }
    }
    return g_ascii_string_to_unsigned(text, 10, field->min, field->max, value, NULL);
}

/* One item of a list. It cuts the text up. */
static bool parse_item(const struct field *field, char *text, uint64_t *bits)
{
    guint64 first = field->min, last = field->max, step = 1;
    const char *range = strsep(&text, "/");
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, field->max, &step, NULL))
        return false;
    if (!g_str_equal(range, "*")) {
        g_auto(GStrv) ends = g_strsplit(range, "-", 2);
        /* Programs disagree on what a step means after a single value. */
        if (!ends[0] || (text && !ends[1]) || !parse_value(field, ends[0], &first) ||
            !parse_value(field, ends[1] ? ends[1] : ends[0], &last))
            return false;
        /* So that a range can end on Sunday. */
        if (field->max == 7 && first > 0 && last == 0)
            last = 7;
    }
    for (guint64 value = first; value <= last; value += step)
        *bits |= UINT64_C(1) << value;
    return first <= last;
}

static int parse_field(const struct field *field, const char *text, uint64_t *bits,
                       struct error *err)
{
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    for (char **item = items; *item; item++)
        if (!parse_item(field, *item, bits))
            return error_set(
                err,
                "its %s is \"%s\"; write *, a value from %u to %u, a range such as 1-5, "
                "a step such as */2, or a list of those",
                field->what, text, field->min, field->max);
    return 0;
}

static const char *spelled_out(const char *text)
{
    static const char *const shorthands[][2] = {{"@hourly", "0 * * * *"},
                                                {"@daily", "0 0 * * *"},
                                                {"@weekly", "0 0 * * 0"},
                                                {"@monthly", "0 0 1 * *"},
                                                {"@yearly", "0 0 1 1 *"}};
    for (size_t i = 0; i < G_N_ELEMENTS(shorthands); i++)
        if (g_str_equal(text, shorthands[i][0]))
            return shorthands[i][1];
    return text;
}

static bool has_a_date(const struct cron *cron)
{
    static const GDateYear leap_year = 2000;
    for (GDateMonth month = G_DATE_JANUARY; month <= G_DATE_DECEMBER; month++)
        if (has(cron->months, month) &&
            g_bit_nth_lsf(cron->days, -1) <= g_date_get_days_in_month(month, leap_year))
            return true;
    return cron->takes_either_day;
}

int cron_parse(const char *text, struct cron *cron, struct error *err)
{
    if (strlen(text) > CRON_BYTES_MAX || !g_str_is_ascii(text))
        return error_set(err, "it must be at most %d ASCII characters", CRON_BYTES_MAX);
    *cron = (struct cron){0};
    uint64_t *bits[] = {&cron->minutes, &cron->hours, &cron->days, &cron->months, &cron->weekdays};
    g_auto(GStrv) parts = g_strsplit_set(spelled_out(text), " \t", -1);
    const char *words[G_N_ELEMENTS(fields)];
    size_t count = 0;
    for (char **part = parts; *part; part++)
        if (**part && count++ < G_N_ELEMENTS(words))
            words[count - 1] = *part;
    if (count != G_N_ELEMENTS(fields))
        return error_set(err, "it needs five fields: minute, hour, day of the month, month and day "
                              "of the week, as in \"0 2 * * *\"");
    for (size_t i = 0; i < count; i++)
        if (parse_field(&fields[i], words[i], bits[i], err) < 0)
            return -1;
    cron->weekdays |= has(cron->weekdays, 7);
    cron->takes_either_day = *words[2] != '*' && *words[4] != '*';
    return has_a_date(cron) ? 0 : error_set(err, "none of its months has that day");
}

/* `day` counts from 1970. */
static bool matches_day(const struct cron *cron, int64_t day)
{
    GDate date;
    g_date_clear(&date, 1);
    g_date_set_julian(&date, (guint32)(JULIAN_DAY_OF_1970 + day));
    bool by_date = has(cron->days, g_date_get_day(&date));
    bool by_weekday = has(cron->weekdays, g_date_get_weekday(&date) % 7);
    return has(cron->months, g_date_get_month(&date)) &&
           (cron->takes_either_day ? by_date || by_weekday : by_date && by_weekday);
}

static int64_t offset_at(GTimeZone *zone, int64_t time_s)
{
    return g_time_zone_get_offset(zone,
                                  g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, time_s));
}

/* The moment at which the offset changes, between these two. */
static int64_t find_change(GTimeZone *zone, int64_t before_s, int64_t after_s)
{
    while (after_s - before_s > 1) {
        int64_t middle_s = before_s + (after_s - before_s) / 2;
        *(offset_at(zone, middle_s) == offset_at(zone, after_s) ? &after_s : &before_s) = middle_s;
    }
    return after_s;
}

/* The first tick of one local time that is later than after_s, or INT64_MAX. GLib's own conversion
 * picks between repeated times by a daylight-saving flag, which not every change of offset has. */
static int64_t tick_of(const struct cron *cron, GTimeZone *zone, int64_t local_s, int64_t after_s)
{
    int64_t by_old_s = local_s - offset_at(zone, local_s - DAY_S);
    int64_t by_new_s = local_s - offset_at(zone, local_s + DAY_S);
    bool fits_old = by_old_s + offset_at(zone, by_old_s) == local_s;
    bool fits_new = by_new_s + offset_at(zone, by_new_s) == local_s;
    bool is_hourly = cron->hours == ALL_HOURS;
    int64_t tick_s = 0;
    if (fits_old && (by_old_s > after_s || !is_hourly))
        tick_s = by_old_s;
    else if (fits_new)
        tick_s = by_new_s;
    else if (!is_hourly)
        tick_s = find_change(zone, by_new_s, by_old_s);
    return tick_s > after_s ? tick_s : INT64_MAX;
}

int64_t cron_next(const struct cron *cron, GTimeZone *zone, int64_t after_s)
{
    int64_t today = after_s / DAY_S, best_s = INT64_MAX;
    /* A local date is less than a day from the universal one. */
    for (int64_t day = today - 1; day < today + SEARCH_DAYS && (day - 1) * DAY_S < best_s; day++) {
        if (!matches_day(cron, day))
            continue;
        for (unsigned minute = 0; minute < 24 * 60; minute++) {
            if (!has(cron->hours, minute / 60) || !has(cron->minutes, minute % 60))
                continue;
            int64_t tick_s = tick_of(cron, zone, day * DAY_S + (int64_t)minute * 60, after_s);
            best_s = MIN(best_s, tick_s);
        }
    }
    return best_s;
}
