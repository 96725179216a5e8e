/* rows.h - runs one test function over a table of cases. */
#ifndef TESTS_UNIT_ROWS_H
#define TESTS_UNIT_ROWS_H
#include <glib.h>

#include "tests/unit/unit.h"

/* Runs `test` once for each row, whose first member is its name. Returns the count that failed. */
static inline int run_rows(const void *rows, size_t count, size_t row_size, CMUnitTestFunction test)
{
    g_autofree struct CMUnitTest *tests = g_new0(struct CMUnitTest, count);
    for (size_t i = 0; i < count; i++) {
        const char *const *row = (const void *)((const char *)rows + i * row_size);
        tests[i] =
            (struct CMUnitTest){.name = *row, .test_func = test, .initial_state = (void *)row};
    }
    return _cmocka_run_group_tests("rows", tests, count, NULL, NULL);
}
#define RUN_ROWS(rows, test) run_rows((rows), G_N_ELEMENTS(rows), sizeof *(rows), (test))
#endif
