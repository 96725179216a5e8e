/* formats.c - the `format` keyword. A format that is not listed here checks nothing. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "common/schema/keywords.h"

/* None of these formats has values of any use that are longer, except for a data: URI. */
#define MATCHED_BYTES_MAX 1024

#define DATE "[0-9]{4}-[0-9]{2}-[0-9]{2}"
/* Pydantic and Zod give local times these formats too, so seconds and offset may be left out. */
#define TIME                                                                                       \
    "([01][0-9]|2[0-3]):[0-5][0-9](:([0-5][0-9]|60)(\\.[0-9]+)?)?"                                 \
    "([Zz]|[+-]([01][0-9]|2[0-3]):[0-5][0-9])?"
#define AMOUNT(unit) "([0-9]+([.,][0-9]+)?" unit ")?"
#define DURATION                                                                                   \
    "-?P(?=.)" AMOUNT("Y") AMOUNT("M") AMOUNT("W") AMOUNT("D") "(T(?=.)" AMOUNT("H") AMOUNT("M")   \
        AMOUNT("S") ")?"
#define LABEL "[\\pL\\pN]([\\pL\\pM\\pN-]{0,61}[\\pL\\pM\\pN])?"
#define HOST LABEL "(\\." LABEL ")*"
#define ATOM "[\\pL\\pM\\pN!#$%&'*+/=?^_`{|}~-]+"
#define HEX "[0-9A-Fa-f]"
#define UUID(version) HEX "{8}-" HEX "{4}-" version HEX "{3}-" HEX "{4}-" HEX "{12}"

static bool is_real_day(const char *text)
{
    return g_date_valid_dmy((GDateDay)strtol(text + strlen("YYYY-MM-"), NULL, 10),
                            (GDateMonth)strtol(text + strlen("YYYY-"), NULL, 10),
                            (GDateYear)strtol(text, NULL, 10));
}

static bool is_uri(const char *text)
{
    return !strpbrk(text, " \t\r\n<>\"") && g_uri_is_valid(text, G_URI_FLAGS_ENCODED, NULL);
}

static bool is_ipv4(const char *text)
{
    return inet_pton(AF_INET, text, &(struct in_addr){0}) == 1;
}

static bool is_ipv6(const char *text)
{
    return inet_pton(AF_INET6, text, &(struct in6_addr){0}) == 1;
}

static const struct format {
    const char *name, *example;
    const char *pattern;            /* that the whole text must match, or NULL */
    bool (*test)(const char *text); /* then this, or NULL */
} formats[] = {
    {"date", "2026-01-31", DATE, is_real_day},
    {"date-time", "2026-01-31T14:30:00Z", DATE "[Tt]" TIME, is_real_day},
    {"time", "14:30:00Z", TIME},
    {"duration", "P1DT2H30M", DURATION},
    {"email", "name@example.com", ATOM "(\\." ATOM ")*@" HOST},
    {"hostname", "www.example.com", HOST "\\.?"},
    {"uri", "https://example.com/page", NULL, is_uri},
    {"ipv4", "192.0.2.1", NULL, is_ipv4},
    {"ipv6", "2001:db8::1", NULL, is_ipv6},
    {"uuid", "3f2b8c1e-9d4a-4e7b-8a15-6c0d2e9f7b31", UUID(HEX)},
    {"uuid4", "3f2b8c1e-9d4a-4e7b-8a15-6c0d2e9f7b31", UUID("4")},
};

static GRegex *regex_of(const struct format *format)
{
    static GRegex *compiled[G_N_ELEMENTS(formats)];
    GRegex **regex = &compiled[format - formats];
    if (g_once_init_enter(regex)) {
        g_autofree char *whole = g_strdup_printf("^(?:%s)\\z", format->pattern);
        g_once_init_leave(regex, g_regex_new(whole, 0, 0, NULL));
    }
    return *regex;
}

static bool has_format(const json_t *value, const struct format *format)
{
    const char *text = json_string_value(value);
    size_t size = json_string_length(value);
    if (strlen(text) != size)
        return false;
    if (format->pattern &&
        (size > MATCHED_BYTES_MAX || !g_regex_match(regex_of(format), text, 0, NULL)))
        return false;
    return !format->test || format->test(text);
}

bool check_format(struct validation *validation, const struct rule *rule, json_t *value)
{
    for (const struct format *format = formats; format < formats + G_N_ELEMENTS(formats); format++)
        if (g_strcmp0(format->name, json_string_value(rule->operand)) == 0)
            return has_format(value, format) ||
                   validation_fault(validation, value, "expected the format %s, as in \"%s\"",
                                    format->name, format->example);
    return true;
}
