#include "common/pipeline_file/prices.h"

#include <string.h>

#include "common/money.h"
#include "common/pipeline_file/keys.h"
#include "common/pipeline_file/price_source.h"
#include "common/pipeline_file/providers.h"

#define PRICE_FILE_VARIABLE "TROUPE_PRICES"

void rate_complete(struct rate *rate, enum api api)
{
    if (rate->cached_input == PRICE_UNSTATED)
        rate->cached_input = rate->input;
    if (rate->cache_write == PRICE_UNSTATED)
        rate->cache_write = api == API_ANTHROPIC ? (rate->input * 5 + 3) / 4 : rate->input;
}

static int read_price(struct loader *loader, const struct node *node, void *slot)
{
    double usd = 0;
    if (parse_real(loader, node, 0, money_to_usd(NANOUSD_MAX), &usd) < 0)
        return -1;
    money_from_usd(usd, slot);
    return 0;
}

#define AT(field) offsetof(struct rate, field)
static const struct key price_keys[] = {
    {"input", read_price, AT(input), .is_required = true},
    {"output", read_price, AT(output), .is_required = true},
    {"cached_input", read_price, AT(cached_input)},
    {"cache_write", read_price, AT(cache_write)},
    {0},
};

static void remember(struct loader *loader, const char *reference, struct rate_list rates)
{
    struct rate_list *kept = loader_new(loader, struct rate_list, 1);
    *kept = rates;
    g_tree_insert(loader->rates, arena_text(loader->source.arena, reference), kept);
}

static int read_model_price(struct loader *loader, const struct node *node)
{
    if (strstr(node->key, "${"))
        return loader_fail(loader, node, "variables are not expanded in prices; name the model");
    struct model model = {0};
    if (providers_resolve(loader, node, node->key, &model) < 0)
        return -1;
    struct rate *rate = loader_new(loader, struct rate, 1);
    rate->cached_input = rate->cache_write = PRICE_UNSTATED;
    g_autofree char *what = g_strdup_printf("the price of %s", loader_quote(loader, node->key));
    if (keys_read(loader, node, price_keys, what, rate) < 0)
        return -1;
    rate_complete(rate, model.provider->api);
    remember(loader, node->key, (struct rate_list){rate, 1});
    return 0;
}

int prices_read(struct loader *loader, const struct node *prices)
{
    if (!prices)
        return 0;
    if (expect_map(loader, prices, "{lab/my-model: {input: 3, output: 15}}") < 0)
        return -1;
    EACH (node, prices->children)
        if (read_model_price(loader, node) < 0)
            return -1;
    return 0;
}

static int ask_price_file(struct loader *loader, const struct price_query *query,
                          struct rate_list *rates)
{
    struct source source = loader->source;
    source.path = loader_getenv(loader, PRICE_FILE_VARIABLE);
    if (!source.path || !*source.path)
        return 0;
    if (!loader->price_file)
        loader->price_file = price_file_parse(&source);
    if (loader->price_file && price_file_find(&source, loader->price_file, query, rates) == 0)
        return 0;
    return error_set(source.err, "%s, or unset " PRICE_FILE_VARIABLE, source.err->text);
}

static int look_up(struct loader *loader, const struct model *model, struct rate_list *rates)
{
    static const struct rate nothing = {0};
    if (provider_is_free(model->provider)) {
        *rates = (struct rate_list){&nothing, 1};
        return 0;
    }
    g_autoptr(GDateTime) now = g_date_time_new_from_unix_utc(loader->options->now_ms / 1000);
    g_autofree char *day = g_date_time_format(now, "%F");
    struct price_query query = {model->provider, model->name, day};
    if (ask_price_file(loader, &query, rates) < 0)
        return -1;
    if (!rates->count)
        *rates = price_table_find(&query, loader->source.arena);
    return 0;
}

int prices_apply(struct loader *loader, struct model *model)
{
    g_autofree char *reference = g_strdup_printf("%s/%s", model->provider->name, model->name);
    const struct rate_list *known = g_tree_lookup(loader->rates, reference);
    if (known) {
        model->rates = *known;
        return 0;
    }
    if (look_up(loader, model, &model->rates) < 0)
        return -1;
    remember(loader, reference, model->rates);
    return 0;
}
