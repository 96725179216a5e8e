/* genai_prices_test.c - our reader, against the published genai-prices file. */
#include <stdio.h>
#include <stdlib.h>

#include "actors/loader/price_file.h"
#include "tests/unit/loader/fixture.h"

static char *published;

static json_t *parse_published(struct source *source)
{
    *source = (struct source){.path = published, .arena = fixture.arena, .err = &fixture.err};
    json_t *file = price_file_parse(source);
    assert_non_null(file);
    return file;
}

static void no_entry_is_taken_for_malformed(UNUSED void **state)
{
    struct source source;
    json_auto_t *file = parse_published(&source);
    size_t priced = 0;
    for (size_t i = 0; i < json_array_size(file); i++) {
        const json_t *entry = json_array_get(file, i);
        const json_t *models = json_object_get(entry, "models");
        struct provider provider = {.name = json_string_value(json_object_get(entry, "id"))};
        for (size_t j = 0; j < json_array_size(models); j++) {
            const char *id = json_string_value(json_object_get(json_array_get(models, j), "id"));
            struct rate_list rates = {0};
            if (price_file_find(&source, file, &(struct price_query){&provider, id, "2026-08-21"},
                                &rates) < 0)
                fail_msg("%s", fixture.err.text);
            priced += rates.count > 0;
        }
    }
    assert_true(priced > 1000);
}

static void a_load_prices_what_the_catalogue_lacks(UNUSED void **state)
{
    static const char google[] = "providers: {google: {api: openai-chat, base_url: 'http://h'}}";
    assert_string_equal(rates_of("google/gemini-1.5-pro", google), "");
    set_variable("TROUPE_PRICES", published);
    assert_string_equal(rates_of("google/gemini-1.5-pro", google),
                        "1.25 1.25 1.25 5 >128000 2.5 2.5 2.5 10");
    assert_string_equal(rates_of("deepseek/deepseek-r1", ""), "0.55 0.14 0.55 2.19");
    assert_string_equal(rates_of("openai/no-such-model", ""), "");
}

int main(void)
{
    const char *data = getenv("TROUPE_TEST_DATA");
    g_autofree char *path =
        g_build_filename(data ? data : "", "prices", "genai-prices-v2-data.json", NULL);
    if (!data || !g_file_test(path, G_FILE_TEST_EXISTS)) {
        puts("skipped: $TROUPE_TEST_DATA/prices/genai-prices-v2-data.json is not there");
        return UNIT_SKIPPED;
    }
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    published = absolute;
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(no_entry_is_taken_for_malformed),
        FIXTURE_TEST(a_load_prices_what_the_catalogue_lacks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
