#include "tests/unit/unit.h"

#include "common/base/error.h"
#include "common/base/money.h"

static void small_amounts_do_not_read_as_nothing(UNUSED void **state)
{
    assert_string_equal(money_format(0).text, "$0.00");
    assert_string_equal(money_format(1).text, "$0.000000001");
    assert_string_equal(money_format(21000).text, "$0.000021");
    assert_string_equal(money_format(2100000).text, "$0.0021");
    assert_string_equal(money_format(12500000000).text, "$12.50");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_amounts_do_not_read_as_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
