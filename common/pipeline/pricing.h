/* pricing.h - what a model call costs, and the most that it could, in nano-dollars. */
#ifndef COMMON_PIPELINE_PRICING_H
#define COMMON_PIPELINE_PRICING_H
#include "common/base/arena.h"
#include "common/protocol/types.h"

/* Rounded up. A cost that the provider reported wins over a list price, but not over the user's
 * own. Unknown if there is neither a price nor a reported cost. */
struct maybe_int pricing_cost(const struct model *model, const struct usage *usage);

/* The most that a call of at most these sizes can cost, with any reasoning that the output cap
 * leaves out. Unknown if the model has no price, or that reasoning has no known bound. */
struct maybe_int pricing_worst_case(const struct model *model, int64_t input_tokens,
                                    int64_t output_tokens);

/* Advice on making that worst case smaller, such as "lower max_tokens (8192)". */
const char *pricing_how_to_hold_less(const struct model *model, struct arena *arena);
#endif
