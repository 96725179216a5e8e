#include "common/base/id.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

struct id id_from_bits(uint64_t bits)
{
    struct id id;
    snprintf(id.text, sizeof id.text, "%016" PRIx64, bits);
    return id;
}

struct id id_random(void)
{
    uint64_t bits;
    if (getentropy(&bits, sizeof bits) < 0)
        g_error("the kernel gave no random bytes");
    return id_from_bits(bits);
}

bool id_is_valid(const char *text)
{
    return text && strspn(text, "0123456789abcdef") == ID_LENGTH && !text[ID_LENGTH];
}
