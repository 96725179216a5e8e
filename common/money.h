/* money.h - money is a count of nano-dollars. What a call costs, and the most that it could. */
#ifndef COMMON_MONEY_H
#define COMMON_MONEY_H
#include "common/arena.h"
#include "common/protocol/types.h"

#define NANOUSD_PER_USD 1000000000
/* A million dollars: the most for any one price, call or ceiling. */
#define NANOUSD_MAX ((int64_t)1000000 * NANOUSD_PER_USD)

/* False unless usd is from 0 to NANOUSD_MAX. */
bool money_from_usd(double usd, int64_t *nanousd);
double money_to_usd(int64_t nanousd);

/* Never overflows: a sum that would, stays at the largest value. */
int64_t money_add(int64_t a_nanousd, int64_t b_nanousd);

/* "$0.0021", with enough digits that a small amount does not read as nothing. */
struct money_text {
    char text[32];
};
struct money_text money_format(int64_t nanousd);

/* Rounded up. A cost that the provider reported wins over a list price, but not over the user's
 * own. Unknown if there is neither a price nor a reported cost. */
struct maybe_int money_cost(const struct model *model, const struct usage *usage);

/* The most that a call of at most these sizes can cost, with any reasoning that the output cap
 * leaves out. Unknown if the model has no price, or that reasoning has no known bound. */
struct maybe_int money_worst_case(const struct model *model, int64_t input_tokens,
                                  int64_t output_tokens);

/* Advice on making that worst case smaller, such as "lower max_tokens (8192)". */
const char *money_how_to_hold_less(const struct model *model, struct arena *arena);
#endif
