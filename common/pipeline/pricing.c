#include "common/pipeline/pricing.h"

#include <inttypes.h>

#include "common/base/money.h"

#define TOKENS_PER_RATE 1000000

/* Tokens times a rate, before the division that turns it into nano-dollars. */
__extension__ typedef __int128 product;

static struct maybe_int round_up(product amount)
{
    product nanousd = (amount + TOKENS_PER_RATE - 1) / TOKENS_PER_RATE;
    return known_int((int64_t)MIN(nanousd, NANOUSD_MAX));
}

struct maybe_int pricing_cost(const struct model *model, const struct usage *usage)
{
    const struct rate *rate = NULL;
    EACH (tier, model->rates)
        if (!rate || usage->input_tokens > tier->above_input_tokens)
            rate = tier;
    if (!rate || (model->is_list_price && usage->reported_nanousd.known))
        return usage->reported_nanousd;
    int64_t plain = usage->input_tokens - usage->cached_input_tokens - usage->cache_write_tokens;
    return round_up((product)MAX(plain, 0) * rate->input +
                    (product)usage->cached_input_tokens * rate->cached_input +
                    (product)usage->cache_write_tokens * rate->cache_write +
                    (product)usage->output_tokens * rate->output);
}

struct maybe_int pricing_worst_case(const struct model *model, int64_t input_tokens,
                                    int64_t output_tokens)
{
    if (!model->rates.count || (model->uncapped_reasoning && !model->max_reasoning_tokens))
        return (struct maybe_int){0};
    int64_t input = 0;
    int64_t output = 0;
    EACH (tier, model->rates) {
        if (tier != model->rates.items && input_tokens <= tier->above_input_tokens)
            break;
        input = MAX(MAX(input, tier->input), MAX(tier->cached_input, tier->cache_write));
        output = MAX(output, tier->output);
    }
    product billed_output = (product)output_tokens + model->max_reasoning_tokens;
    return round_up((product)input_tokens * input + billed_output * output);
}

const char *pricing_how_to_hold_less(const struct model *model, struct arena *arena)
{
    if (!model->uncapped_reasoning)
        return arena_printf(arena, "lower max_tokens (%" PRId64 ")", model->max_tokens);
    return arena_printf(arena,
                        "max_tokens does not cap this model's reasoning, which can reach %" PRId64
                        " tokens, so choose another model",
                        model->max_reasoning_tokens);
}
