#include "actors/loader/price_file.h"

#include <string.h>

#include "common/base/limits.h"
#include "common/base/money.h"

#define PRICE_FILE_BYTES_MAX (16 * MIB)
#define RATES_MAX 16
#define REMEDY "use a data.json from genai-prices"

/* One search. A malformed part is noted and read as absent, which keeps the walk simple. */
struct search {
    const struct price_query *query;
    const char *model; /* in lower case: the format ignores case */
    const char *malformed;
};

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

json_t *price_file_parse(struct source *source)
{
    if (source_read(source, PRICE_FILE_BYTES_MAX) < 0)
        return NULL;
    json_error_t problem;
    json_auto_t *file = json_loads(source->text, 0, &problem);
    if (!file) {
        source_fail(source, (size_t)MAX(problem.line, 1), "not valid JSON: %s; " REMEDY,
                    problem.text);
        return NULL;
    }
    bool is_valid = json_array_size(file) > 0;
    for (size_t i = 0; is_valid && i < json_array_size(file); i++) {
        const json_t *provider = json_array_get(file, i);
        is_valid = text_at(provider, "id") && json_is_array(json_object_get(provider, "models"));
    }
    if (is_valid)
        return json_incref(file);
    source_fail(source, 0, "this is not a list of providers with an id and models; " REMEDY);
    return NULL;
}

static bool matches_text(struct search *search, const char *test, const char *operand)
{
    g_autofree char *text = g_ascii_strdown(operand, -1);
    if (strcmp(test, "equals") == 0)
        return strcmp(search->model, text) == 0;
    if (strcmp(test, "starts_with") == 0)
        return g_str_has_prefix(search->model, text);
    if (strcmp(test, "ends_with") == 0)
        return g_str_has_suffix(search->model, text);
    if (strcmp(test, "contains") == 0)
        return strstr(search->model, text);
    g_autoptr(GRegex) regex =
        strcmp(test, "regex") == 0 ? g_regex_new(operand, G_REGEX_CASELESS, 0, NULL) : NULL;
    if (!regex)
        search->malformed = "match";
    return regex && g_regex_match(regex, search->model, 0, NULL);
}

static bool matches(struct search *search, json_t *clause)
{
    void *only = json_object_size(clause) == 1 ? json_object_iter(clause) : NULL;
    const char *test = only ? json_object_iter_key(only) : "";
    const json_t *operand = json_object_iter_value(only);
    if (json_is_string(operand))
        return matches_text(search, test, json_string_value(operand));
    bool needs_all = strcmp(test, "and") == 0;
    if (!json_array_size(operand) || (!needs_all && strcmp(test, "or") != 0)) {
        search->malformed = "match";
        return false;
    }
    for (size_t i = 0; i < json_array_size(operand); i++)
        if (matches(search, json_array_get(operand, i)) != needs_all)
            return !needs_all;
    return needs_all;
}

static const json_t *find_provider(const json_t *file, const char *id)
{
    for (size_t i = 0; i < json_array_size(file); i++)
        if (g_strcmp0(text_at(json_array_get(file, i), "id"), id) == 0)
            return json_array_get(file, i);
    return NULL;
}

static const json_t *find_model_of(struct search *search, const json_t *provider)
{
    const json_t *models = json_object_get(provider, "models");
    for (size_t i = 0; i < json_array_size(models); i++)
        if (matches(search, json_object_get(json_array_get(models, i), "match")))
            return json_array_get(models, i);
    return NULL;
}

static const json_t *find_model(struct search *search, const json_t *file)
{
    const char *id = search->query->provider->name;
    if (strcmp(id, "gemini") == 0)
        id = "google";
    else if (strcmp(id, "xai") == 0)
        id = "x-ai";
    const json_t *provider = find_provider(file, id);
    const json_t *fallbacks = json_object_get(provider, "fallback_model_providers");
    const json_t *model = find_model_of(search, provider);
    for (size_t i = 0; !model && i < json_array_size(fallbacks); i++) {
        const char *fallback = json_string_value(json_array_get(fallbacks, i));
        model = find_model_of(search, find_provider(file, fallback));
    }
    return model;
}

/* The sets of prices that may apply on the query's day: the last one whose date has come, and any
 * after it that hold for a part of each day. The first applies when no other does. */
static void collect_current(struct search *search, json_t *prices, GPtrArray *current)
{
    if (!json_array_size(prices))
        g_ptr_array_add(current, prices);
    for (size_t i = 0; i < json_array_size(prices); i++) {
        const json_t *entry = json_array_get(prices, i);
        const json_t *constraint = json_object_get(entry, "constraint");
        const char *date = text_at(constraint, "start_date");
        bool is_daily = text_at(constraint, "start_time");
        bool is_dated = date && g_regex_match_simple("^[0-9]{4}-[0-9]{2}-[0-9]{2}\\z", date, 0, 0);
        if (constraint && !json_is_null(constraint) && !is_daily && !is_dated)
            search->malformed = "constraint";
        if (i > 0 && is_dated && strcmp(date, search->query->day) > 0)
            continue;
        if (!is_daily)
            g_ptr_array_set_size(current, 0);
        g_ptr_array_add(current, json_object_get(entry, "prices"));
    }
}

static int64_t amount(struct search *search, const json_t *usd)
{
    int64_t nanousd = 0;
    if (!json_is_number(usd) || !money_from_usd(json_number_value(usd), &nanousd))
        search->malformed = "price";
    return nanousd;
}

/* One price, for inputs just above `tokens`. Lowers *next to where that price next changes. */
static int64_t price_above(struct search *search, const json_t *prices, const char *key,
                           int64_t tokens, int64_t *next)
{
    const json_t *price = json_object_get(prices, key);
    if (!price || json_is_null(price))
        return PRICE_UNSTATED;
    if (!json_is_object(price))
        return amount(search, price);
    int64_t nanousd = amount(search, json_object_get(price, "base"));
    const json_t *tiers = json_object_get(price, "tiers");
    if (!json_is_array(tiers))
        search->malformed = "tier";
    int64_t reached = 0;
    for (size_t i = 0; i < json_array_size(tiers); i++) {
        const json_t *tier = json_array_get(tiers, i);
        int64_t start = json_integer_value(json_object_get(tier, "start"));
        if (!json_is_integer(json_object_get(tier, "start")) || start < 0 ||
            start > CALL_TOKENS_MAX) {
            search->malformed = "tier";
        } else if (start > tokens) {
            *next = MIN(*next, start);
        } else if (start >= reached) {
            reached = start;
            nanousd = amount(search, json_object_get(tier, "price"));
        }
    }
    return nanousd;
}

/* Raises each of the rate's prices to at least that in `prices`. False if a rate cannot express
 * those prices. */
static bool raise_rate(struct search *search, const json_t *prices, struct rate *rate,
                       int64_t *next)
{
    if (!json_is_object(prices))
        search->malformed = "price";
    /* The file leaves out the prices of free models, but also of some that are not sold by token.
     */
    if (!json_object_size(prices))
        return g_str_has_suffix(search->model, ":free");
    int64_t tokens = rate->above_input_tokens;
    struct rate set = {
        .input = price_above(search, prices, "input_mtok", tokens, next),
        .cached_input = price_above(search, prices, "cache_read_mtok", tokens, next),
        .cache_write = price_above(search, prices, "cache_write_mtok", tokens, next),
        .output = price_above(search, prices, "output_mtok", tokens, next),
    };
    int64_t reasoning = price_above(search, prices, "output_reasoning_mtok", tokens, next);
    if (set.input == PRICE_UNSTATED || set.output == PRICE_UNSTATED ||
        json_object_get(prices, "requests_kcount"))
        return false;
    rate_complete(&set, search->query->provider);
    rate->input = MAX(rate->input, set.input);
    rate->cached_input = MAX(rate->cached_input, set.cached_input);
    rate->cache_write = MAX(rate->cache_write, set.cache_write);
    rate->output = MAX(rate->output, MAX(set.output, reasoning));
    return true;
}

static struct rate_list rates_of(struct search *search, const json_t *model, struct arena *arena)
{
    g_autoptr(GPtrArray) current = g_ptr_array_new();
    collect_current(search, json_object_get(model, "prices"), current);
    struct rate *rates = arena_new(arena, struct rate, RATES_MAX);
    size_t count = 0;
    for (int64_t next = 0; next != INT64_MAX; count++) {
        if (count == RATES_MAX) {
            search->malformed = "list of tiers";
            break;
        }
        rates[count].above_input_tokens = next;
        next = INT64_MAX;
        for (guint i = 0; i < current->len; i++)
            if (!raise_rate(search, current->pdata[i], &rates[count], &next))
                return (struct rate_list){0};
    }
    return (struct rate_list){rates, count};
}

int price_file_find(const struct source *source, const json_t *file,
                    const struct price_query *query, struct rate_list *rates)
{
    g_autofree char *name = g_ascii_strdown(query->model, -1);
    struct search search = {.query = query, .model = name};
    const json_t *model = find_model(&search, file);
    *rates = model ? rates_of(&search, model, source->arena) : (struct rate_list){0};
    if (!search.malformed)
        return 0;
    return source_fail(source, 0, "found a malformed %s while pricing %s/%s; " REMEDY,
                       search.malformed, query->provider->name, query->model);
}
