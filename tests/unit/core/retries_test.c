/* retries_test.c - what follows a failed attempt at a model call. */
#include "tests/unit/unit.h"

#include <glib.h>
#include <inttypes.h>

#include "broker/core/ledger/retries.h"

static const struct provider patient = {.retries = 2, .patience_ms = 3600000};
static const struct provider fixed = {.retries = 2, .retries_set = true, .patience_ms = 3600000};

// clang-format off
#define OUTAGE(provider) &(provider), PROVIDER_FAULT_OUTAGE, .was_ever_reached = true
#define WAITS_OUT(ms)    {ms, true}
#define RETRIES_IN(ms)   {ms, false}
#define GIVES_UP         {0, false}

static const struct plan_case {
    const char *sentence;
    struct failed_attempt attempt;
    struct retry_plan plan;
} cases[] = {
    {"the first wait is half a second", {OUTAGE(patient)}, WAITS_OUT(500)},
    {"each failure doubles it", {OUTAGE(patient), .failures = 3}, WAITS_OUT(4000)},
    {"it stops growing at 30 s", {OUTAGE(patient), .failures = 1000}, WAITS_OUT(30000)},
    {"jitter takes up to a quarter off",
     {OUTAGE(patient), .failures = 3, .random = 1}, WAITS_OUT(3000)},
    {"a Retry-After replaces the backoff",
     {OUTAGE(patient), .failures = 3, .retry_after_ms = 100}, WAITS_OUT(100)},
    {"jitter only adds to a Retry-After",
     {OUTAGE(patient), .retry_after_ms = 2000, .random = 1}, WAITS_OUT(2125)},
    {"an outage is waited out even with no retries left",
     {OUTAGE(patient), .retries_used = 2}, WAITS_OUT(500)},
    {"so is a rate limit",
     {&patient, PROVIDER_FAULT_RATE, .was_ever_reached = true, .retries_used = 2}, WAITS_OUT(500)},
    {"an address that has never answered gets only the retries",
     {&patient, PROVIDER_FAULT_UNREACHABLE}, RETRIES_IN(500)},
    {"a bad reply gets only the retries",
     {&patient, PROVIDER_FAULT_REPLY, .was_ever_reached = true}, RETRIES_IN(500)},
    {"so does a billed call that fails again while others succeed",
     {OUTAGE(patient), .may_be_billed = true, .failures = 1, .others_succeed = true},
     RETRIES_IN(1000)},
    {"a billed call is waited out while others fail too",
     {OUTAGE(patient), .may_be_billed = true, .failures = 1}, WAITS_OUT(1000)},
    {"a file that sets retries gets that many", {OUTAGE(fixed), .retries_used = 1}, RETRIES_IN(500)},
    {"and no more", {OUTAGE(fixed), .retries_used = 2}, GIVES_UP},
    {"such a call waits ten minutes if it is asked to",
     {OUTAGE(fixed), .retry_after_ms = 600000}, RETRIES_IN(600000)},
    {"and no longer", {OUTAGE(fixed), .retry_after_ms = 600001}, GIVES_UP},
    {"a lack of credit is not tried again",
     {&patient, PROVIDER_FAULT_CREDIT, .was_ever_reached = true}, GIVES_UP},
    {"nor is a model that does not exist",
     {&patient, PROVIDER_FAULT_NO_MODEL, .was_ever_reached = true}, GIVES_UP},
};
// clang-format on

static void test_plans(void **state)
{
    (void)state;
    for (const struct plan_case *c = cases; c < cases + G_N_ELEMENTS(cases); c++) {
        struct retry_plan plan = retries_plan(&c->attempt);
        if (plan.wait_ms != c->plan.wait_ms || plan.waits_out != c->plan.waits_out)
            fail_msg("%s: found a wait of %" PRId64 " ms, with waits_out %d", c->sentence,
                     plan.wait_ms, plan.waits_out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_plans)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
