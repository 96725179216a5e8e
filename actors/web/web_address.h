/* web_address.h - where the gateway listens, and the names by which a browser may know it. */
#ifndef ACTORS_WEB_WEB_ADDRESS_H
#define ACTORS_WEB_WEB_ADDRESS_H
#include <stdbool.h>

#include "common/base/error.h"

struct web_address {
    char *host;
    int port;
    char *public_host; /* or NULL */
    char *url;         /* for links: an origin, with no slash at its end */
    bool is_loopback;
};

/* `address` is HOST:PORT, and `public_url` may be NULL. Clear the address even after a failure. */
int web_address_parse(struct web_address *web_address, const char *address, const char *public_url,
                      struct error *err);
void web_address_clear(struct web_address *web_address);

/* The listening socket, or -1. Port 0 becomes the one that was chosen. */
int web_address_listen(struct web_address *web_address, struct error *err);

/* Only known names are accepted, as a defence against DNS rebinding. */
bool web_address_has_host(const struct web_address *web_address, const char *host_header);
bool web_address_has_origin(const struct web_address *web_address, const char *host_header,
                            const char *origin);
#endif
