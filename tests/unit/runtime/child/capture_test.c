/* capture_test.c - cutting and redacting. */
#include "actors/runtime/child/capture.h"
#include "tests/unit/unit.h"

static struct secrets *two_secrets(const char *a, const char *b)
{
    g_setenv("A", a, TRUE);
    g_setenv("B", b, TRUE);
    g_unsetenv("UNSET");
    return secrets_create((struct texts){(const char *[]){"A", "UNSET", "B"}, 3});
}

static char *captured(const char *stream, size_t piece, size_t bytes_max,
                      const struct secrets *secrets)
{
    struct capture *capture = capture_create(bytes_max);
    size_t size = strlen(stream);
    for (size_t at = 0; at < size; at += piece)
        capture_append(capture, stream + at, MIN(piece, size - at));
    assert_int_equal(capture_total(capture), size);
    char *text = capture_text(capture, secrets);
    capture_destroy(capture);
    return text;
}

static void keys_are_redacted(UNUSED void **state)
{
    static const struct {
        const char *a, *b, *text, *redacted;
    } cases[] = {
        {"12345678", "", "x12345678y12345678", "x[redacted A]y[redacted A]"},
        {"12345678", "abcdefgh", "abcdefgh12345678", "[redacted B][redacted A]"},
        {" 12345678\r\n", "", "=12345678;", "=[redacted A];"},
        {"1234567 ", "", "1234567 ", "1234567 "},
        {"12345678", "1234567890", "<1234567890>", "<[redacted B]>"},
        {"12345678", "5678abcd", "<12345678abcd>", "<[redacted A]>"},
        {"12121212", "", "<1212121212>", "<[redacted A]>"},
        {"redacted", "12345678", "12345678", "[redacted B]"},
        {"12345678", "", "", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct secrets *secrets = two_secrets(cases[i].a, cases[i].b);
        g_autofree char *redacted = secrets_redact(secrets, cases[i].text);
        assert_string_equal(redacted, cases[i].redacted);
        g_autofree char *untouched = secrets_redact(NULL, cases[i].text);
        assert_string_equal(untouched, cases[i].text);
        secrets_destroy(secrets);
    }
}

static void cuts_fall_between_characters(UNUSED void **state)
{
    static const struct {
        const char *stream;
        size_t bytes_max;
        const char *text;
    } cases[] = {
        {"", 0, ""},
        {"abc", SIZE_MAX, "abc"},
        {"abcde", 5, "abcde"},
        {"abcdef", 5, "abc\n[1 byte left out]\nef"},
        {"abc", 0, "\n[3 bytes left out]\n"},
        {"日本", 6, "日本"},
        {"日本語です", 10, "日\n[9 bytes left out]\nす"},
        {"😀😀😀", 6, "\n[12 bytes left out]\n"},
        {"a\xFFz", 8, "a\uFFFDz"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = captured(cases[i].stream, 1, cases[i].bytes_max, NULL);
        assert_string_equal(text, cases[i].text);
    }
}

static void the_ends_are_kept_however_the_stream_arrives(UNUSED void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        int half = g_rand_int_range(random, 0, 10000);
        int size = 2 * half + g_rand_int_range(random, 2, 50000);
        g_autofree char *stream = g_strnfill((size_t)size, ' ');
        for (int i = 0; i < size; i++)
            stream[i] = (char)g_rand_int_range(random, 'a', 'z');
        size_t piece = (size_t)1 << g_rand_int_range(random, 0, 17);
        g_autofree char *text = captured(stream, piece, 2 * (size_t)half, NULL);
        g_autofree char *expected = g_strdup_printf("%.*s\n[%d bytes left out]\n%s", half, stream,
                                                    size - 2 * half, stream + size - half);
        assert_string_equal(text, expected);
    }
}

static void slide_key_through_stream(size_t key_size, size_t step)
{
    const size_t stream_size = 40000;
    g_autofree char *key = g_strnfill(key_size, '#');
    struct secrets *secrets = two_secrets(key, "");
    for (size_t at = 0; at + key_size <= stream_size; at += step) {
        g_autofree char *stream = g_strnfill(stream_size, '.');
        memset(stream + at, '#', key_size);
        g_autofree char *text = captured(stream, 1000, 8000, secrets);
        assert_null(strchr(text, '#'));
        assert_non_null(strchr(text, '.'));
    }
    secrets_destroy(secrets);
}

static void no_part_of_a_key_survives_a_cut(UNUSED void **state)
{
    struct secrets *secrets = two_secrets("12345678", "");
    g_autofree char *text = captured("abc12345678 and 12345678xyz", 1, 8, secrets);
    assert_string_equal(text, "abc[redacted A]\n[19 bytes left out]\n[redacted A]xyz");
    secrets_destroy(secrets);

    slide_key_through_stream(50, 23);
    slide_key_through_stream(5000, 101);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_are_redacted),
        cmocka_unit_test(cuts_fall_between_characters),
        cmocka_unit_test(the_ends_are_kept_however_the_stream_arrives),
        cmocka_unit_test(no_part_of_a_key_survives_a_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
