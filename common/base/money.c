#include "common/base/money.h"

#include <stdio.h>
#include <string.h>

bool money_from_usd(double usd, int64_t *nanousd)
{
    if (!(usd >= 0 && usd <= money_to_usd(NANOUSD_MAX)))
        return false;
    *nanousd = (int64_t)(usd * NANOUSD_PER_USD + 0.5);
    return true;
}

int64_t money_from_usd_capped(double usd)
{
    int64_t nanousd;
    return money_from_usd(usd, &nanousd) ? nanousd : NANOUSD_MAX;
}

double money_to_usd(int64_t nanousd)
{
    return (double)nanousd / NANOUSD_PER_USD;
}

int64_t money_add(int64_t a_nanousd, int64_t b_nanousd)
{
    int64_t sum;
    return __builtin_add_overflow(a_nanousd, b_nanousd, &sum) ? INT64_MAX : sum;
}

struct money_text money_format(int64_t nanousd)
{
    int decimals = 4;
    for (int64_t shown = 1000000; nanousd > 0 && nanousd < shown && decimals < 9; shown /= 10)
        decimals++;
    struct money_text money;
    int length = snprintf(money.text, sizeof money.text, "$%.*f", decimals, money_to_usd(nanousd));
    while (decimals-- > 2 && money.text[length - 1] == '0')
        money.text[--length] = '\0';
    return money;
}
