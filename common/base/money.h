/* money.h - money is a count of nano-dollars. */
#ifndef COMMON_BASE_MONEY_H
#define COMMON_BASE_MONEY_H
#include <stdbool.h>
#include <stdint.h>

#define NANOUSD_PER_USD 1000000000
/* A million dollars: the most for any one price, call or ceiling. */
#define NANOUSD_MAX ((int64_t)1000000 * NANOUSD_PER_USD)

/* False unless usd is from 0 to NANOUSD_MAX. */
bool money_from_usd(double usd, int64_t *nanousd);
/* For a sum that was an amount before: one that is out of range gives NANOUSD_MAX. */
int64_t money_from_usd_capped(double usd);
double money_to_usd(int64_t nanousd);

/* Saturates at INT64_MAX instead of overflowing. */
int64_t money_add(int64_t a_nanousd, int64_t b_nanousd);

/* "$0.0021", with enough digits that a small amount does not read as nothing. */
struct money_text {
    char text[32];
};
struct money_text money_format(int64_t nanousd);
#endif
