#include "common/base/json.h"

#include "common/base/error.h"

#include "tests/unit/unit.h"

static void text_survives(UNUSED void **state)
{
    static const char *const texts[] = {
        "[0,-0,1.0,1.10,1E+2,1e400,-1e-400,9223372036854775807,9223372036854775808]",
        "{\"1.5\":\"2.5 \\\" 3.5\\\\\",\"b\":{\"c\":[0.1000000000000000000001,true,null]}}",
        "\"\\u0001\\b\\f\\n\\r\\t\xC3\xA9\"",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(json_t) value = json_read(texts[i], JSON_DECODE_ANY, NULL);
        g_autoptr(json_t) clone = json_clone(value);
        g_autofree char *written = json_write(clone, JSON_COMPACT);
        assert_string_equal(written, texts[i]);
    }
}

static void a_number_outlives_the_sweeps(UNUSED void **state)
{
    g_autoptr(json_t) kept = json_read("{\"a\":1.50,\"b\":2.50,\"a\":3.50}", 0, NULL);
    for (int i = 0; i < 5000; i++)
        json_decref(json_read("[7.70]", 0, NULL));
    json_object_set_new(kept, "c", json_real(7.7));
    g_autofree char *written = json_write(kept, 0);
    assert_string_equal(written, "{\"a\": 3.50, \"b\": 2.50, \"c\": 7.7}");
}

static void errors_quote_the_given_text(UNUSED void **state)
{
    json_error_t problem;
    assert_null(json_read("[1 2.50]", 0, &problem));
    assert_non_null(strstr(problem.text, "2.50"));
}

/* Seeded soup: what jansson accepts, and the doubles that it reads, are the measure. */
static void it_accepts_what_jansson_does(UNUSED void **state)
{
    static const char *const pieces[] = {"0",  "1",  "25",  "-",    ".",          "e",
                                         "+",  ",",  ",",   " ",    "[",          "]",
                                         "\"", "\\", "1.5", "true", "99999999999"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int accepted = 0;
    for (int i = 0; i < 100000; i++) {
        g_autoptr(GString) text = g_string_new("[");
        for (int left = g_rand_int_range(random, 1, 7); left > 0; left--)
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        g_string_append_c(text, ']');
        json_error_t problem;
        g_autoptr(json_t) theirs = json_loads(text->str, JSON_DECODE_INT_AS_REAL, &problem);
        if (!theirs && json_error_code(&problem) == json_error_numeric_overflow)
            continue;
        g_autoptr(json_t) ours = json_read(text->str, 0, NULL);
        g_autofree char *written = json_write(ours, 0);
        g_autoptr(json_t) again = json_loads(written, JSON_DECODE_INT_AS_REAL, NULL);
        if (!ours != !theirs || (ours && !json_equal(theirs, again)))
            fail_msg("%s became %s", text->str, written);
        accepted += ours != NULL;
    }
    assert_true(accepted > 1000);
}

static void numbers_are_ordered_by_every_digit(UNUSED void **state)
{
    g_autoptr(json_t) rising =
        json_read("[[-1e401],[-1e400],[-10,-1e1],[-9.5],[0,-0,0.00,0e9],[1e-400],[0.1,1e-1],"
                  "[0.10000000000000000001],[1,1.0,0.01e2],[9007199254740992.0],[9007199254740993],"
                  "[18446744073709551616],[18446744073709551617],[1e400]]",
                  0, NULL);
    size_t i, j, k, l;
    json_t *left, *right, *a, *b;
    json_array_foreach (rising, i, left)
        json_array_foreach (rising, j, right)
            json_array_foreach (left, k, a)
                json_array_foreach (right, l, b) {
                    g_autofree char *identity_a = json_identity(a);
                    g_autofree char *identity_b = json_identity(b);
                    assert_int_equal(json_number_compare(a, b), (i > j) - (i < j));
                    assert_int_equal(g_str_equal(identity_a, identity_b), i == j);
                }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_survives),
        cmocka_unit_test(a_number_outlives_the_sweeps),
        cmocka_unit_test(errors_quote_the_given_text),
        cmocka_unit_test(it_accepts_what_jansson_does),
        cmocka_unit_test(numbers_are_ordered_by_every_digit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
