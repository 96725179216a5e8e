/* price_test.c - where a model's rates come from. */
#include <unistd.h>

#include "actors/loader/catalogue.h"
#include "tests/unit/loader/fixture.h"

#define HAIKU "0.1 0.01 0.125 0.5 >100000 0.5 0.05 0.625 2.5"

static const struct priced {
    const char *model, *more, *rates;
} without_a_file[] = {
    {"anthropic/claude-haiku-5-5", "", HAIKU},
    {"anthropic/claude-haiku-5-5-20261001", "", HAIKU},
    {"anthropic/claude-haiku-5-5-latest", "", HAIKU},
    {"anthropic/Claude-Haiku-5-5", "", HAIKU},
    {"lab/claude-haiku-5-5",
     "providers: {lab: {api: anthropic, base_url: 'https://API.anthropic.com/v1'}}", HAIKU},
    {"openai/gpt-4o-2024-08-06", "", "2.5 1.25 2.5 10"},
    {"openai/gpt-4o-2024-05-13", "", "5 5 5 15"},
    {"openai/gpt-5-search-api", "", ""},
    {"openai/gpt-5-turbo", "", ""},
    {"openai/gpt-5-2025-08-07-pro", "", ""},
    {"anthropic/claude-opus-5-fast", "", ""},
    {"groq/gpt-5", "", ""},
    {"lab/gpt-5", "providers: {lab: {api: openai-chat, base_url: 'http://h'}}", ""},
    {"local/m", "", "0 0 0 0"},
    {"ollama/m", "providers: {ollama: {base_url: 'http://gpu:11434/v1'}}", "0 0 0 0"},
    {"ollama/m", "providers: {ollama: {base_url: 'https://Ollama.com/v1'}}", ""},
    {"local/m", "prices: {local/m: {input: 0.1, output: 2}}", "0.1 0.1 0.1 2"},
    {"anthropic/claude-sonnet-5-5", "prices: {anthropic/claude-sonnet-5-5: {input: 4, output: 2}}",
     "4 4 5 2"},
    {"anthropic/m", "prices: {anthropic/m: {input: 4, output: 2, cached_input: 1, cache_write: 0}}",
     "4 1 0 2"},
};

static void the_file_beats_the_catalogue_and_unknown_is_not_free(UNUSED void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(without_a_file); i++) {
        const struct priced *row = &without_a_file[i];
        assert_string_equal(rates_of(row->model, row->more), row->rates);
    }
}

static void an_announced_price_starts_on_its_day(UNUSED void **state)
{
    static const struct catalogue_price prices[] = {
        {NULL, 0, 1, 1, 1, 1}, {NULL, 100, 2, 2, 2, 2}, {"2027-03-01", 0, 3, 3, 3, 3}};
    struct catalogue_model model = {.prices = prices, .price_count = G_N_ELEMENTS(prices)};
    struct rate_list before = catalogue_rates(&model, "2027-02-28", fixture.arena);
    assert_int_equal(before.count, 2);
    assert_int_equal(before.items[1].input, 2000000000);
    struct rate_list after = catalogue_rates(&model, "2027-03-01", fixture.arena);
    assert_int_equal(after.count, 1);
    assert_int_equal(after.items[0].input, 3000000000);
}

static void every_model_of_the_catalogue_is_found(UNUSED void **state)
{
    assert_true(catalogue.models.count > 1000);
    EACH (model, catalogue.models) {
        g_auto(GStrv) parts = g_strsplit(model->name, "/", 2);
        assert_ptr_equal(catalogue_find(parts[0], parts[1]), model);
        for (size_t i = 0; i < model->price_count; i++) {
            const struct catalogue_price *price = &model->prices[i];
            bool starts_day = i == 0 || g_strcmp0(price[-1].first_day, price->first_day) < 0;
            assert_true(starts_day ? price->above_input_tokens == 0
                                   : price->above_input_tokens > price[-1].above_input_tokens);
            assert_true(price->cache_write >= price->input);
        }
    }
}

/* The JSON is written with ' for ". */
static void use_price_file(const char *json)
{
    write_file("prices.json", g_strdelimit(arena_text(fixture.arena, json), "'", '"'), 0600);
    set_variable("TROUPE_PRICES", "prices.json");
}

static void use_entry(const char *match, const char *prices)
{
    use_price_file(
        arena_printf(fixture.arena,
                     "[{'id': 'x-ai', 'models': [{'match': %s, 'prices': %s}]},"
                     " {'id': 'google', 'models': [], 'fallback_model_providers': ['x-ai']}]",
                     match, prices));
}

#define FLAT "{'input_mtok': 1, 'output_mtok': 2}"
#define ANY "{'contains': ''}"

static void a_price_file_comes_between(UNUSED void **state)
{
    use_entry("{'equals': 'grok-4'}", FLAT);
    assert_string_equal(rates_of("xai/grok-4", ""), "1 1 1 2");
    assert_string_equal(rates_of("gemini/grok-4", ""), "1 1 1 2");
    assert_string_equal(rates_of("xai/grok-4", "prices: {xai/grok-4: {input: 7, output: 8}}"),
                        "7 7 7 8");
    assert_string_equal(rates_of("anthropic/claude-haiku-5-5", ""), HAIKU);
}

static void match_trees_are_followed(UNUSED void **state)
{
    use_entry("{'or': [{'equals': 'One'}, {'regex': '^v\\\\d+$'},"
              " {'and': [{'starts_with': 'a'}, {'contains': 'm'}, {'ends_with': 'z'}]}]}",
              FLAT);
    static const char *const hits[] = {"xai/oNE", "xai/v12", "xai/a-m-z"};
    static const char *const misses[] = {"xai/ones", "xai/v1x", "xai/az",
                                         "xai/maz",  "xai/azm", "groq/one"};
    for (size_t i = 0; i < G_N_ELEMENTS(hits); i++)
        assert_string_equal(rates_of(hits[i], ""), "1 1 1 2");
    for (size_t i = 0; i < G_N_ELEMENTS(misses); i++)
        assert_string_equal(rates_of(misses[i], ""), "");
}

static void tiers_dates_and_hours_are_followed(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"{'input_mtok': {'base': 1, 'tiers': [{'start': 30, 'price': 3}, {'start': 10, 'price': "
         "2}]},"
         " 'output_mtok': {'base': 5, 'tiers': [{'start': 20, 'price': 6}]}, 'cache_read_mtok': 0}",
         "1 0 1 5 >10 2 0 2 5 >20 2 0 2 6 >30 3 0 3 6"},
        {"[{'prices': {'input_mtok': 9, 'output_mtok': 9}},"
         " {'constraint': {'start_date': '2026-08-21'}, 'prices': " FLAT "},"
         " {'constraint': {'start_date': '2026-08-22'}, 'prices': {'input_mtok': 7, 'output_mtok': "
         "7}}]",
         "1 1 1 2"},
        {"[{'prices': " FLAT
         "}, {'constraint': {'start_time': '03:00:00Z', 'end_time': '04:00:00Z'},"
         " 'prices': {'input_mtok': 3, 'output_mtok': 1}}]",
         "3 3 3 2"},
        {"{'input_mtok': 1, 'output_mtok': 2, 'output_reasoning_mtok': 4}", "1 1 1 4"},
        {"{'input_mtok': 1, 'output_mtok': 2, 'requests_kcount': 5}", ""},
        {"{'input_mtok': 1}", ""},
        {"{}", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        use_entry(ANY, cases[i][0]);
        assert_string_equal(rates_of("xai/m", ""), cases[i][1]);
    }
    assert_string_equal(rates_of("xai/m:free", ""), "0 0 0 0");
}

static void assert_broken(const char *says)
{
    const char *error = refusal_of("agents: {a: {model: xai/grok-4}}");
    assert_contains(error, says);
    assert_contains(error, "TROUPE_PRICES");
}

static void a_broken_price_file_is_an_error(UNUSED void **state)
{
    set_variable("TROUPE_PRICES", "none.json");
    assert_broken("none.json: cannot read");
    use_price_file("[\n{");
    assert_broken("prices.json:2: not valid JSON");
    use_price_file("{'grok-4': {'input_cost_per_token': 1}}");
    assert_broken("not a list of providers");
    static const char *const entries[][3] = {
        {"{'regex': '('}", FLAT, "malformed match"},
        {"{'like': 'grok'}", FLAT, "malformed match"},
        {"7", FLAT, "malformed match"},
        {ANY, "[]", "malformed price"},
        {ANY, "{'input_mtok': -1, 'output_mtok': 2}", "malformed price"},
        {ANY, "{'input_mtok': '1', 'output_mtok': 2}", "malformed price"},
        {ANY, "{'input_mtok': {'base': 1, 'tiers': [{'price': 2}]}}", "malformed tier"},
        {ANY, "[{'constraint': {'start_date': 'May'}, 'prices': " FLAT "}]",
         "malformed constraint"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++) {
        use_entry(entries[i][0], entries[i][1]);
        assert_broken(entries[i][2]);
    }
}

/* A pipe is empty the second time. */
static void a_price_file_is_read_once(UNUSED void **state)
{
    static const char json[] = "[{\"id\": \"groq\", \"models\": []}]";
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], json, strlen(json)), strlen(json));
    close(ends[1]);
    set_variable("TROUPE_PRICES", arena_printf(fixture.arena, "/dev/fd/%d", ends[0]));
    assert_int_equal(load_text("agents: {a: {model: groq/a}, b: {model: xai/b}}")->agents.count, 2);
    assert_broken("not valid JSON");
    close(ends[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(the_file_beats_the_catalogue_and_unknown_is_not_free),
        FIXTURE_TEST(an_announced_price_starts_on_its_day),
        FIXTURE_TEST(every_model_of_the_catalogue_is_found),
        FIXTURE_TEST(a_price_file_comes_between),
        FIXTURE_TEST(match_trees_are_followed),
        FIXTURE_TEST(tiers_dates_and_hours_are_followed),
        FIXTURE_TEST(a_broken_price_file_is_an_error),
        FIXTURE_TEST(a_price_file_is_read_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
