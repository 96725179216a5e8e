#include "actors/model/retry.h"

#include "actors/net/http.h"

#define PARSED_MS_MAX 1e12

int64_t retry_parse_ms(const char *text, const char *suffix, int unit_ms)
{
    if (!text)
        return 0;
    char *end = NULL;
    double ms = g_ascii_strtod(text, &end) * unit_ms;
    return g_str_equal(end, suffix) && ms > 0 ? (int64_t)MIN(ms + 0.5, PARSED_MS_MAX) : 0;
}

struct retry_advice retry_advice_read(const char *(*header)(const void *context, const char *name),
                                      const void *context, int64_t now_wall_ms)
{
    struct retry_advice advice = {0};
    const char *should = header(context, "x-should-retry");
    if (should && (g_str_equal(should, "true") || g_str_equal(should, "false")))
        advice.should_retry = known_int(g_str_equal(should, "true"));

    /* Azure sends a zero here beside a real Retry-After. */
    advice.after_ms = retry_parse_ms(header(context, "retry-after-ms"), "", 1);
    const char *after = advice.after_ms ? NULL : header(context, "retry-after");
    if (after) {
        advice.after_ms = retry_parse_ms(after, "", 1000);
        if (!advice.after_ms)
            advice.after_ms = MAX(http_parse_date_ms(after) - now_wall_ms, 0);
    }
    return advice;
}
