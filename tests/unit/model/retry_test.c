#include "actors/model/retry.h"
#include "tests/unit/model/fixture.h"

/* Sun, 06 Nov 1994 08:49:37 GMT */
#define NOW_MS 784111777000

static const struct header_row {
    const char *name, *after, *after_ms, *should_retry;
    struct retry_advice advice;
} header_rows[] = {
    {"no headers", .advice = {{0}}},
    {"seconds", "3", .advice.after_ms = 3000},
    {"a fraction", "0.25", .advice.after_ms = 250},
    {"milliseconds come first", "3", "120", .advice.after_ms = 120},
    {"zero milliseconds are ignored", "1", "0", .advice.after_ms = 1000},
    {"a date", "Sun, 06 Nov 1994 08:50:07 GMT", .advice.after_ms = 30000},
    {"an RFC 850 date", "Sunday, 06-Nov-94 08:49:39 GMT", .advice.after_ms = 2000},
    {"an asctime date", "Sun Nov  6 08:49:38 1994", .advice.after_ms = 1000},
    {"a date in the past", "Sun, 06 Nov 1994 08:00:00 GMT"},
    {"nonsense", "soon", "nan"},
    {"a negative number", "-5"},
    {"a huge number", "1e300", .advice.after_ms = 1000000000000},
    {"told to retry", .should_retry = "true", .advice.should_retry = {true, 1}},
    {"told not to", .should_retry = "false", .advice.should_retry = {true, 0}},
    {"told neither", .should_retry = "maybe"},
};

static const char *header(const void *context, const char *name)
{
    const struct header_row *row = context;
    if (g_str_equal(name, "retry-after"))
        return row->after;
    return g_str_equal(name, "retry-after-ms") ? row->after_ms : row->should_retry;
}

static void reads_advice(void **state)
{
    const struct header_row *row = *state;
    struct retry_advice advice = retry_advice_read(header, row, NOW_MS);
    assert_int_equal(advice.after_ms, row->advice.after_ms);
    assert_int_equal(advice.should_retry.known, row->advice.should_retry.known);
    assert_int_equal(advice.should_retry.value, row->advice.should_retry.value);
}

int main(void)
{
    return RUN_ROWS(header_rows, reads_advice) != 0;
}
