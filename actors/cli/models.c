/* models.c - `troupe models`: the catalogue, as a table or as JSON. */
#include "actors/cli/commands.h"

#include <inttypes.h>
#include <string.h>

#include "actors/cli/print.h"
#include "actors/cli/table.h"
#include "actors/loader/catalogue.h"
#include "common/base/clock.h"
#include "common/base/money.h"

#define COLUMNS 8

/* An alias is shown only to someone who asks for it by its whole name. */
static bool is_wanted(const struct catalogue_model *model, const char *word)
{
    if (!model->is_alias)
        return strcasestr(model->name, word);
    return g_ascii_strcasecmp(model->name, word) == 0 ||
           g_ascii_strcasecmp(strchr(model->name, '/') + 1, word) == 0;
}

static json_t *tokens_to_json(int64_t tokens)
{
    return tokens ? json_integer(tokens) : json_null();
}

static json_t *trait_to_json(enum trait trait)
{
    return trait == TRAIT_UNKNOWN ? json_null() : json_boolean(trait == TRAIT_YES);
}

static json_t *model_to_json(const struct catalogue_model *model, const char *today,
                             struct arena *arena)
{
    json_t *prices = json_array();
    struct rate_list rates = catalogue_rates(model, today, arena);
    EACH (rate, rates)
        json_array_append_new(prices, json_pack("{sI sf sf sf sf}", "above_input_tokens",
                                                (json_int_t)rate->above_input_tokens, "input",
                                                money_to_usd(rate->input), "cached_input",
                                                money_to_usd(rate->cached_input), "cache_write",
                                                money_to_usd(rate->cache_write), "output",
                                                money_to_usd(rate->output)));
    return json_pack("{ss so so so so so so ss? sb sb ss?}", "model", model->name, "prices", prices,
                     "context_window", tokens_to_json(model->context_window), "output_limit",
                     tokens_to_json(model->output_limit), "reasons", trait_to_json(model->reasons),
                     "takes_images", trait_to_json(model->takes_images), "takes_pdfs",
                     trait_to_json(model->takes_pdfs), "last_day", model->last_day, "ended",
                     catalogue_has_ended(model, today), "deprecated",
                     model->is_deprecated || model->last_day, "successor", model->successor);
}

static const char *describe_price(int64_t nanousd, struct arena *arena)
{
    return arena_text(arena, money_format(nanousd).text);
}

static const char *describe_tokens(int64_t tokens, struct arena *arena)
{
    return tokens ? arena_printf(arena, "%" PRId64, tokens) : NULL;
}

static const char *describe_traits(const struct catalogue_model *model, struct arena *arena)
{
    const char *traits[4] = {0};
    size_t count = 0;
    if (model->reasons == TRAIT_YES)
        traits[count++] = "reasoning";
    if (model->takes_images == TRAIT_YES)
        traits[count++] = "images";
    if (model->takes_pdfs == TRAIT_YES)
        traits[count++] = "PDFs";
    return count ? arena_adopt(arena, g_strjoinv(", ", (char **)traits)) : NULL;
}

static const char *describe_end(const struct catalogue_model *model, const char *today,
                                struct arena *arena)
{
    if (catalogue_has_ended(model, today))
        return arena_printf(arena, "%s (ended)", model->last_day);
    return !model->last_day && model->is_deprecated ? "deprecated" : model->last_day;
}

/* One row for the model, and one more for each further price tier. */
static void add_rows(GPtrArray *cells, const struct catalogue_model *model, const char *today,
                     struct arena *arena)
{
    struct rate_list rates = catalogue_rates(model, today, arena);
    const struct rate *base = rates.count ? rates.items : NULL;
    table_add(cells, model->name, base ? describe_price(base->input, arena) : NULL,
              base ? describe_price(base->cached_input, arena) : NULL,
              base ? describe_price(base->output, arena) : NULL,
              describe_tokens(model->context_window, arena),
              describe_tokens(model->output_limit, arena), describe_traits(model, arena),
              describe_end(model, today, arena));
    EACH (rate, rates)
        if (rate != base)
            table_add(
                cells,
                arena_printf(arena, "  above %" PRId64 " tokens in", rate->above_input_tokens),
                describe_price(rate->input, arena), describe_price(rate->cached_input, arena),
                describe_price(rate->output, arena), "", "", "", "");
}

static void print_as_table(const char *word, const char *today, struct arena *arena)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new();
    table_add(cells, "MODEL", "INPUT", "CACHED", "OUTPUT", "CONTEXT", "MAX OUTPUT", "FEATURES",
              "LAST DAY");
    EACH (model, catalogue.models)
        if (is_wanted(model, word))
            add_rows(cells, model, today, arena);
    if (cells->len == COLUMNS) {
        print(stderr, PLAIN, "No model in the catalogue of %s has \"%s\" in its name.\n",
              catalogue.written_day, word);
        return;
    }
    table_print(cells, COLUMNS);
    print(stdout, DIM, "\nPrices are for a million tokens. The catalogue was written on %s from:\n",
          catalogue.written_day);
    EACH (source, catalogue.sources)
        print(stdout, DIM, "  %s\n", *source);
}

int cli_models(const struct options *options, struct arena *arena)
{
    const char *word = options->operands.count ? options->operands.items[0] : "";
    const char *today = catalogue_day(clock_wall_ms(), arena);
    if (!options->json) {
        print_as_table(word, today, arena);
        return EXIT_DONE;
    }
    json_t *models = json_array();
    EACH (model, catalogue.models)
        if (is_wanted(model, word))
            json_array_append_new(models, model_to_json(model, today, arena));
    print_json(models);
    return EXIT_DONE;
}
