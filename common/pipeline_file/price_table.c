/* price_table.c - list prices of the main models, as of 2026-08-21.
 *
 * The figures are those of genai-prices (https://github.com/pydantic/genai-prices, by Pydantic
 * Services Inc., MIT licence). */
#include <string.h>

#include "common/money.h"
#include "common/pipeline_file/price_source.h"

/* USD for a million tokens. A cache price of 0 is one that is not stated. */
struct row {
    const char *models; /* separated by spaces */
    double input, output, cached_input, cache_write;
    int64_t long_context; /* past this many tokens, input costs 2 times and output 1.5 times */
    const char *from;     /* the day on which this row replaces an earlier one */
    bool is_exact;        /* other snapshots of these models may have other prices */
};

static const struct row anthropic[] = {
    {"claude-fable-5", 10, 50, 1, 12.5},
    {"claude-opus-5 claude-opus-4-8 claude-opus-4-7 claude-opus-4-6", 5, 25, 0.5, 6.25},
    {"claude-opus-4-5", 5, 25, 0.5, 6.25},
    {"claude-opus-4-1", 15, 75, 1.5, 18.75},
    {"claude-sonnet-5", 2, 10, 0.2, 2.5},
    {"claude-sonnet-5", 3, 15, 0.3, 3.75, .from = "2026-09-01"},
    {"claude-sonnet-5-5", 2, 10, 0.1, 2.5},
    {"claude-sonnet-4-6", 3, 15, 0.3, 3.75},
    {"claude-sonnet-4-5", 3, 15, 0.3, 3.75, .long_context = 200000},
    {"claude-haiku-4-5", 1, 5, 0.1, 1.25},
    {0},
};

static const struct row openai[] = {
    {"gpt-6-luna", 0.1, 0.5, 0.01, 0.125, .long_context = 272000},
    {"gpt-5.6 gpt-5.6-sol", 5, 30, 0.5, 6.25, .long_context = 272000},
    {"gpt-5.6-terra", 2, 12, 0.2, 2.5, .long_context = 272000},
    {"gpt-5.6-luna", 0.2, 1.2, 0.02, 0.25, .long_context = 272000},
    {"gpt-5.5", 5, 30, 0.5},
    {"gpt-5.5-pro", 30, 180},
    {"gpt-5.4", 2.5, 15, 0.25, .long_context = 272000},
    {"gpt-5.4-pro", 30, 180, .long_context = 272000},
    {"gpt-5.4-mini", 0.75, 4.5, 0.075},
    {"gpt-5.4-nano", 0.2, 1.25, 0.02},
    {"gpt-5.2 gpt-5.2-codex gpt-5.3-codex", 1.75, 14, 0.175},
    {"gpt-5 gpt-5-codex gpt-5.1 gpt-5.1-codex", 1.25, 10, 0.125},
    {"gpt-5-pro", 15, 120},
    {"gpt-5-mini", 0.25, 2, 0.025},
    {"gpt-5-nano", 0.05, 0.4, 0.005},
    {"gpt-4.1 o3", 2, 8, 0.5},
    {"gpt-4.1-mini", 0.4, 1.6, 0.1},
    {"gpt-4.1-nano", 0.1, 0.4, 0.025},
    {"gpt-4o gpt-4o-2024-08-06 gpt-4o-2024-11-20", 2.5, 10, 1.25, .is_exact = true},
    {"gpt-4o-mini", 0.15, 0.6, 0.075},
    {"o4-mini", 1.1, 4.4, 0.275},
    {0},
};

static const struct row gemini[] = {
    {"gemini-3.7-flash gemini-3.6-flash", 0.75, 3.75, 0.075},
    {"gemini-3.7-flash gemini-3.6-flash", 1.5, 7.5, 0.15, .from = "2027-01-01"},
    {"gemini-3.5-flash", 1.5, 9, 0.15},
    {"gemini-3.5-flash-lite gemini-2.5-flash", 0.3, 2.5, 0.03},
    {"gemini-3.1-pro-preview gemini-3-pro-preview", 2, 12, 0.2, .long_context = 200000},
    {"gemini-3.1-flash-lite", 0.25, 1.5, 0.025},
    {"gemini-3-flash-preview", 0.5, 3, 0.05},
    {"gemini-2.5-pro", 1.25, 10, 0.125, .long_context = 200000},
    {"gemini-2.5-flash-lite", 0.1, 0.4, 0.01},
    {0},
};

/* Only models with one vendor: the price of an open model depends on where it is routed. */
static const struct row openrouter[] = {
    {"anthropic/claude-opus-5 anthropic/claude-opus-4.8", 5, 25, 0.5, 6.25},
    {"anthropic/claude-sonnet-5", 2, 10, 0.2, 2.5},
    {"anthropic/claude-sonnet-5", 3, 15, 0.3, 3.75, .from = "2026-09-01"},
    {"anthropic/claude-sonnet-4.6", 3, 15, 0.3, 3.75},
    {"anthropic/claude-sonnet-4.5", 3, 15, 0.3, 3.75, .long_context = 200000},
    {"anthropic/claude-haiku-4.5", 1, 5, 0.1, 1.25},
    {"openai/gpt-5.5", 5, 30, 0.5},
    {"openai/gpt-5.4-mini", 0.75, 4.5, 0.075},
    {"openai/gpt-5", 1.25, 10, 0.125},
    {"openai/gpt-5-mini", 0.25, 2, 0.025},
    {0},
};

static const struct row groq[] = {
    {"openai/gpt-oss-120b", 0.15, 0.6, 0.075},
    {"openai/gpt-oss-20b", 0.075, 0.3, 0.0375},
    {"llama-3.3-70b-versatile", 0.59, 0.79},
    {"llama-3.1-8b-instant", 0.05, 0.08},
    {"meta-llama/llama-4-scout-17b-16e-instruct", 0.11, 0.34},
    {"qwen/qwen3-32b", 0.29, 0.59},
    {0},
};

/* At the dearest time of day. */
static const struct row deepseek[] = {
    {"deepseek-v4-pro", 0.435, 0.87, 0.003625},
    {"deepseek-v4-flash", 0.14, 0.28, 0.0028},
    {"deepseek-chat", 0.27, 1.1, 0.07, .is_exact = true},
    {"deepseek-reasoner", 0.55, 2.19, 0.14, .is_exact = true},
    {0},
};

/* By version only: Mistral's -latest names move between versions with different prices. */
static const struct row mistral[] = {
    {"mistral-large-2512", 0.5, 1.5, 0.05, .is_exact = true},
    {"mistral-medium-2508", 0.4, 2, .is_exact = true},
    {"mistral-small-2603", 0.15, 0.6, 0.015, .is_exact = true},
    {"codestral-2508", 0.3, 0.9, 0.03, .is_exact = true},
    {"devstral-2512", 0.4, 2, 0.04, .is_exact = true},
    {0},
};

static const struct row xai[] = {
    {"grok-4.5", 2, 6, 0.5},
    {"grok-4.3 grok-4.20", 1.25, 2.5, 0.2},
    {"grok-4 grok-4-0709", 3, 15, 0.75},
    {"grok-4-1-fast grok-4-1-fast-reasoning grok-4-1-fast-non-reasoning", 0.2, 0.5, 0.05},
    {"grok-code-fast-1", 0.2, 1.5, 0.02},
    {0},
};

static const struct table {
    const char *provider;
    const struct row *rows;
} tables[] = {
    {"anthropic", anthropic},   {"openai", openai}, {"gemini", gemini},
    {"openrouter", openrouter}, {"groq", groq},     {"deepseek", deepseek},
    {"mistral", mistral},       {"xai", xai},       {0},
};

static const struct row *find_row(const struct row *rows, const struct price_query *query)
{
    g_autoptr(GRegex) suffix =
        g_regex_new("-(latest|20[0-9]{6}|20[0-9]{2}-[0-9]{2}-[0-9]{2})\\z", 0, 0, NULL);
    g_autofree char *family = g_regex_replace_literal(suffix, query->model, -1, 0, "", 0, NULL);
    const struct row *found = NULL;
    for (const struct row *row = rows; row->models; row++) {
        g_auto(GStrv) models = g_strsplit(row->models, " ", 0);
        if (g_strv_contains((const char *const *)models, row->is_exact ? query->model : family) &&
            (!row->from || strcmp(row->from, query->day) <= 0))
            found = row;
    }
    return found;
}

static int64_t stated(double usd)
{
    int64_t nanousd = PRICE_UNSTATED;
    if (usd > 0)
        money_from_usd(usd, &nanousd);
    return nanousd;
}

static struct rate rate_of(const struct row *row, bool is_long, enum api api)
{
    double input_factor = is_long ? 2 : 1;
    struct rate rate = {
        .above_input_tokens = is_long ? row->long_context : 0,
        .input = stated(row->input * input_factor),
        .cached_input = stated(row->cached_input * input_factor),
        .cache_write = stated(row->cache_write * input_factor),
        .output = stated(row->output * (is_long ? 1.5 : 1)),
    };
    rate_complete(&rate, api);
    return rate;
}

struct rate_list price_table_find(const struct price_query *query, struct arena *arena)
{
    const struct table *table = tables;
    while (table->provider && strcmp(table->provider, query->provider->name) != 0)
        table++;
    const struct row *row = table->provider ? find_row(table->rows, query) : NULL;
    if (!row)
        return (struct rate_list){0};
    size_t count = row->long_context ? 2 : 1;
    struct rate *rates = arena_new(arena, struct rate, count);
    for (size_t i = 0; i < count; i++)
        rates[i] = rate_of(row, i > 0, query->provider->api);
    return (struct rate_list){rates, count};
}

char **price_table_models(void)
{
    g_autoptr(GStrvBuilder) references = g_strv_builder_new();
    for (const struct table *table = tables; table->provider; table++) {
        for (const struct row *row = table->rows; row->models; row++) {
            g_auto(GStrv) models = g_strsplit(row->models, " ", 0);
            for (char **model = models; *model; model++) {
                g_autofree char *reference = g_strdup_printf("%s/%s", table->provider, *model);
                g_strv_builder_add(references, reference);
            }
        }
    }
    return g_strv_builder_end(references);
}
