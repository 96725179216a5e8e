#include "common/base/regex.h"

const GRegex *regex_once(GRegex **slot, const char *pattern, GRegexCompileFlags flags)
{
    if (g_once_init_enter(slot))
        g_once_init_leave(slot, g_regex_new(pattern, flags, 0, NULL));
    return *slot;
}
