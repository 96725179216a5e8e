#include "actors/loader/catalogue.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/money.h"

/* The data is compiled in and sorted, so a look-up reads no file and parses nothing. */
#define PRICE_ARRAY(...) ((const struct catalogue_price[]){__VA_ARGS__})
#define PRICES(...)                                                                                \
    PRICE_ARRAY(__VA_ARGS__), sizeof PRICE_ARRAY(__VA_ARGS__) / sizeof(struct catalogue_price)
#define NO_PRICES NULL, 0

#define WRITTEN(day)
#define SOURCE(credit)
#define MODEL(name, context_window, output_limit, reasons, images, pdfs, ...)                      \
    {name,           context_window, output_limit, TRAIT_##reasons,                                \
     TRAIT_##images, TRAIT_##pdfs,   __VA_ARGS__},
static const struct catalogue_model models[] = {
#include "actors/loader/catalogue.def"
};
#undef MODEL
#define MODEL(...)

#undef SOURCE
#define SOURCE(credit) credit,
static const char *const sources[] = {
#include "actors/loader/catalogue.def"
};
#undef SOURCE
#define SOURCE(credit)

#undef WRITTEN
#define WRITTEN(day) .written_day = (day),
const struct catalogue catalogue = {
#include "actors/loader/catalogue.def"
    .sources = {sources, G_N_ELEMENTS(sources)},
    .models = {models, G_N_ELEMENTS(models)},
};

static int compare_name(const void *name, const void *model)
{
    return strcmp(name, ((const struct catalogue_model *)model)->name);
}

static const struct catalogue_model *find_exactly(const char *name)
{
    return bsearch(name, models, G_N_ELEMENTS(models), sizeof *models, compare_name);
}

const struct catalogue_model *catalogue_find(const char *provider, const char *model)
{
    if (!provider)
        return NULL;
    g_autofree char *reference = g_strconcat(provider, "/", model, NULL);
    g_autofree char *name = g_ascii_strdown(reference, -1);
    const struct catalogue_model *found = find_exactly(name);
    if (found)
        return found;
    g_autoptr(GRegex) suffix =
        g_regex_new("-(latest|20[0-9]{6}|20[0-9]{2}-[0-9]{2}-[0-9]{2})\\z", G_REGEX_RAW, 0, NULL);
    g_autofree char *family = g_regex_replace_literal(suffix, name, -1, 0, "", 0, NULL);
    return find_exactly(family);
}

static int64_t nanousd(double usd)
{
    int64_t amount = 0;
    money_from_usd(usd, &amount);
    return amount;
}

struct rate_list catalogue_rates(const struct catalogue_model *model, const char *day,
                                 struct arena *arena)
{
    if (!model || !model->price_count)
        return (struct rate_list){0};
    struct rate *rates = arena_new(arena, struct rate, model->price_count);
    size_t count = 0;
    for (size_t i = 0; i < model->price_count; i++) {
        const struct catalogue_price *price = &model->prices[i];
        if (g_strcmp0(price->first_day, day) > 0)
            break;
        /* A later day's first tier replaces all of the earlier day's. */
        if (!price->above_input_tokens)
            count = 0;
        rates[count++] = (struct rate){
            .above_input_tokens = price->above_input_tokens,
            .input = nanousd(price->input),
            .cached_input = nanousd(price->cached_input),
            .cache_write = nanousd(price->cache_write),
            .output = nanousd(price->output),
        };
    }
    return (struct rate_list){rates, count};
}

bool catalogue_has_ended(const struct catalogue_model *model, const char *day)
{
    return model->last_day && strcmp(model->last_day, day) < 0;
}

const char *catalogue_day(int64_t wall_ms, struct arena *arena)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(wall_ms / 1000);
    return arena_adopt(arena, g_date_time_format(time, "%F"));
}
