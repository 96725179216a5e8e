#include "actors/loader/prices.h"

#include <string.h>

#include "actors/loader/catalogue.h"
#include "actors/loader/map_keys.h"
#include "actors/loader/price_file.h"
#include "actors/loader/providers.h"
#include "common/base/limits.h"
#include "common/base/money.h"

#define PRICE_FILE_VARIABLE "TROUPE_PRICES"

struct price {
    struct rate_list rates;
    struct rate stated; /* the one rate of an entry in `prices` */
    bool is_list_price;
    struct maybe_int max_reasoning_tokens; /* if known, in place of the catalogue's */
};

void rate_complete(struct rate *rate, const struct provider *provider)
{
    bool charges_for_writes =
        provider->api == API_ANTHROPIC || g_strcmp0(provider_vendor(provider), "openai") == 0;
    if (rate->cached_input == PRICE_UNSTATED)
        rate->cached_input = rate->input;
    if (rate->cache_write == PRICE_UNSTATED)
        rate->cache_write = charges_for_writes ? (rate->input * 5 + 3) / 4 : rate->input;
}

static int read_price(struct loader *loader, const struct node *node, void *slot)
{
    double usd = 0;
    if (parse_real(loader, node, 0, money_to_usd(NANOUSD_MAX), &usd) < 0)
        return -1;
    money_from_usd(usd, slot);
    return 0;
}

static int read_reasoning_tokens(struct loader *loader, const struct node *node, void *slot)
{
    struct maybe_int *tokens = slot;
    tokens->known = true;
    return parse_int(loader, node, 0, CALL_TOKENS_MAX, &tokens->value);
}

#define AT(field) offsetof(struct price, field)
static const struct map_key price_keys[] = {
    {"input", read_price, AT(stated.input), .is_required = true},
    {"output", read_price, AT(stated.output), .is_required = true},
    {"cached_input", read_price, AT(stated.cached_input)},
    {"cache_write", read_price, AT(stated.cache_write)},
    {"max_reasoning_tokens", read_reasoning_tokens, AT(max_reasoning_tokens)},
    {0},
};

static struct price *add_price(struct loader *loader, const char *reference)
{
    struct price *price = loader_new(loader, struct price, 1);
    g_tree_insert(loader->rates, arena_text(loader->source.arena, reference), price);
    return price;
}

static int read_model_price(struct loader *loader, const struct node *node)
{
    if (strstr(node->key, "${"))
        return loader_fail(loader, node, "variables are not expanded in prices; name the model");
    struct model model = {0};
    if (providers_resolve(loader, node, node->key, &model) < 0)
        return -1;
    struct price *price = add_price(loader, node->key);
    price->stated.cached_input = price->stated.cache_write = PRICE_UNSTATED;
    g_autofree char *what = g_strdup_printf("the price of %s", loader_quote(loader, node->key));
    if (map_keys_read(loader, node, price_keys, what, price) < 0)
        return -1;
    rate_complete(&price->stated, model.provider);
    price->rates = (struct rate_list){&price->stated, 1};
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

static int look_up(struct loader *loader, const struct model *model, struct price *price)
{
    static const struct rate nothing = {0};
    if (model->script || provider_is_free(model->provider)) {
        /* A free model's reasoning needs no money reserved for it. */
        *price = (struct price){.rates = {&nothing, 1}, .max_reasoning_tokens = known_int(0)};
        return 0;
    }
    struct arena *arena = loader->source.arena;
    struct price_query query = {model->provider, model->name,
                                catalogue_day(loader->options->now_ms, arena)};
    if (ask_price_file(loader, &query, &price->rates) < 0)
        return -1;
    if (!price->rates.count)
        price->rates = catalogue_rates(
            catalogue_find(provider_vendor(model->provider), model->name), query.day, arena);
    price->is_list_price = price->rates.count > 0;
    return 0;
}

int prices_apply(struct loader *loader, struct model *model)
{
    g_autofree char *reference = g_strdup_printf("%s/%s", model->provider->name, model->name);
    struct price *price = g_tree_lookup(loader->rates, reference);
    if (!price) {
        price = add_price(loader, reference);
        if (look_up(loader, model, price) < 0)
            return -1;
    }
    model->rates = price->rates;
    model->is_list_price = price->is_list_price;
    if (price->max_reasoning_tokens.known) {
        model->max_reasoning_tokens = price->max_reasoning_tokens.value;
        model->uncapped_reasoning = model->max_reasoning_tokens > 0;
    }
    return 0;
}
