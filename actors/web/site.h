/* site.h - where the gateway listens, and the names by which a browser may know it. */
#ifndef ACTORS_WEB_SITE_H
#define ACTORS_WEB_SITE_H
#include <stdbool.h>

#include "common/error.h"

#define SITE_ADDRESS_USUAL "127.0.0.1:7180"

struct site {
    char *host;
    int port;
    char *public_host; /* or NULL */
    char *url;         /* for links: an origin, with no slash at its end */
    bool is_loopback;
};

/* `address` is HOST:PORT, and `public_url` may be NULL. Clear the site even after a failure. */
int site_parse(struct site *site, const char *address, const char *public_url, struct error *err);
void site_clear(struct site *site);

/* The listening socket, or -1. Port 0 becomes the one that was chosen. */
int site_listen(struct site *site, struct error *err);

/* Any other name could be one that a stranger has pointed at this address. */
bool site_has_host(const struct site *site, const char *host_header);
bool site_has_origin(const struct site *site, const char *host_header, const char *origin);
#endif
