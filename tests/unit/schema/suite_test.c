/* suite_test.c - the validator against the published JSON-Schema-Test-Suite, draft 2020-12. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/schema/schema.h"
#include "tests/unit/unit.h"

#define PASSED 641
#define UNSUPPORTED 40

struct tally {
    size_t passed, unsupported, failed;
};

static char *directory;

static void run_group(const char *file, const json_t *group, struct tally *tally)
{
    const char *title = json_string_value(json_object_get(group, "description"));
    const json_t *cases = json_object_get(group, "tests");
    struct error err;
    g_autoptr(Schema) schema = schema_compile(json_object_get(group, "schema"), &err);
    if (!schema) {
        printf("%s: %s: %s\n", file, title, err.text);
        assert_contains(err.text, "supported");
        tally->unsupported += json_array_size(cases);
        return;
    }
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *test = json_array_get(cases, i);
        err.text[0] = '\0';
        bool is_valid = schema_validate(schema, json_object_get(test, "data"), &err) == 0;
        if (is_valid == json_is_true(json_object_get(test, "valid")) && is_valid == !*err.text) {
            tally->passed++;
        } else {
            printf("FAILED %s: %s: case %zu: %s\n", file, title, i, err.text);
            tally->failed++;
        }
    }
}

static void every_supported_case_passes(UNUSED void **state)
{
    struct tally tally = {0};
    g_autoptr(GDir) files = g_dir_open(directory, 0, NULL);
    for (const char *file; (file = g_dir_read_name(files));) {
        if (!g_str_has_suffix(file, ".json"))
            continue;
        g_autofree char *path = g_build_filename(directory, file, NULL);
        json_error_t problem;
        json_auto_t *groups = json_load_file(path, JSON_ALLOW_NUL, &problem);
        if (!groups)
            fail_msg("%s: %s", file, problem.text);
        for (size_t i = 0; i < json_array_size(groups); i++)
            run_group(file, json_array_get(groups, i), &tally);
    }
    printf("%zu passed, %zu refused as unsupported\n", tally.passed, tally.unsupported);
    assert_int_equal(tally.failed, 0);
    assert_int_equal(tally.passed, PASSED);
    assert_int_equal(tally.unsupported, UNSUPPORTED);
}

int main(void)
{
    const char *data = getenv("TROUPE_TEST_DATA");
    directory = data ? g_build_filename(data, "json-schema", NULL) : NULL;
    if (!directory || !g_file_test(directory, G_FILE_TEST_IS_DIR)) {
        puts("skipped: TROUPE_TEST_DATA has no json-schema directory");
        return UNIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_supported_case_passes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
