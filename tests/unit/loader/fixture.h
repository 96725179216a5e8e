/* fixture.h - each test runs in a directory of its own, and loads files with no environment. */
#ifndef TESTS_UNIT_LOADER_FIXTURE_H
#define TESTS_UNIT_LOADER_FIXTURE_H
#include "actors/loader/pipeline_file.h"
#include "tests/unit/unit.h"

extern struct fixture {
    char *directory; /* the current one, with no symbolic link */
    struct arena *arena;
    struct pipeline_options options; /* the day starts as 2026-08-21 */
    struct error err;
} fixture;

int fixture_setup(void **state);
int fixture_teardown(void **state);
#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)

void write_file(const char *path, const char *text, int mode);
void set_variable(const char *name, const char *value);
void set_day(const char *day);

/* Each lasts until the end of the test. The text is written to p.yaml. */
const struct pipeline *try_path(const char *path);
const struct pipeline *try_text(const char *text);
const struct pipeline *load_path(const char *path);
const struct pipeline *load_text(const char *text);
/* The error, which must be one line. */
const char *refusal_of(const char *text);

/* The rates of provider/model in a file that also holds `more`: USD as "input cached write
 * output", then " >TOKENS ..." for each further tier. Empty if there are none. */
const char *rates_of(const char *model, const char *more);

/* With | between them. */
const char *joined(struct texts texts);
const char *in_directory(const char *path);
struct pipeline through_the_wire(const struct pipeline *loaded);
#endif
