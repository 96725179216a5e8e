#include "tests/unit/unit.h"

#include "common/base/money.h"
#include "common/pipeline/pricing.h"

#define USD(dollars) ((int64_t)((double)(dollars)*NANOUSD_PER_USD))

static const struct rate tiers[] = {
    {0, USD(3), USD(0.25), USD(3.75), USD(15)},
    {200000, USD(6), USD(0.5), USD(7.5), USD(22.5)},
};
static const struct model tiered = {.rates = {tiers, 2}};

static void a_call_is_priced_by_its_tier(UNUSED void **state)
{
    static const struct {
        struct usage usage;
        int64_t nanousd;
    } cases[] = {
        {{.input_tokens = 1000, .output_tokens = 100}, 4500000},
        {{1000, 600, 300, 0}, 100 * 3000 + 600 * 250 + 300 * 3750},
        {{.input_tokens = 200000}, 600000000},
        {{.input_tokens = 200001, .output_tokens = 2}, 1200006000 + 45000},
        {{10, 20, 0, 0}, 5000}, /* more cached than there were: never a refund */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_int_equal(pricing_cost(&tiered, &cases[i].usage).value, cases[i].nanousd);
}

static void an_unknown_price_is_not_zero(UNUSED void **state)
{
    struct model unpriced = {0};
    assert_false(pricing_cost(&unpriced, &(struct usage){.input_tokens = 5}).known);
    assert_false(pricing_worst_case(&unpriced, 5, 5).known);
    assert_int_equal(pricing_cost(&unpriced, &(struct usage){.reported_nanousd = {true, 9}}).value,
                     9);
}

static void no_call_costs_more_than_its_worst_case(UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 10000; i++) {
        int input_max = g_rand_int_range(random, 1, 400000);
        int output_max = g_rand_int_range(random, 1, 9000);
        int input = g_rand_int_range(random, input_max * 9 / 10, input_max + 1);
        int written = g_rand_int_range(random, 0, input + 1);
        struct usage usage = {input, g_rand_int_range(random, 0, input - written + 1), written,
                              g_rand_int_range(random, 0, output_max + 1)};
        assert_true(pricing_cost(&tiered, &usage).value <=
                    pricing_worst_case(&tiered, input_max, output_max).value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_is_priced_by_its_tier),
        cmocka_unit_test(an_unknown_price_is_not_zero),
        cmocka_unit_test(no_call_costs_more_than_its_worst_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
