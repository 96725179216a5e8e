#include "common/transport/address.h"

#include <string.h>

#define PORT_MAX 65534

char *address_endpoint(const char *address, bool for_events, struct error *err)
{
    const char *colon = strrchr(address, ':');
    guint64 port;
    if (!g_regex_match_simple("^tcp://(\\*|[\\w.-]+|\\[[0-9a-fA-F:.]+\\]):[0-9]+\\z", address,
                              G_REGEX_RAW, 0) ||
        !g_ascii_string_to_unsigned(colon + 1, 10, 1, PORT_MAX, &port, NULL)) {
        error_set(err, "'%.200s' is not a broker's address; write it like tcp://HOST:7100",
                  address);
        return NULL;
    }
    return g_strdup_printf("%.*s:%u", (int)(colon - address), address, (unsigned)port + for_events);
}
