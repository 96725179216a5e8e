/* curve.h - the key pairs that encrypt and authenticate TCP connections, and their files. */
#ifndef COMMON_TRANSPORT_CURVE_H
#define COMMON_TRANSPORT_CURVE_H
#include <stdbool.h>

#include "common/base/error.h"
#include "common/base/id.h"

#define CURVE_KEY_BYTES 32

/* In Z85. */
struct curve_key {
    char text[41];
};

struct curve_keys {
    struct curve_key public, secret;
    struct curve_key server; /* for the side that connects: the other side's public key */
};

struct curve_keys curve_make_keys(void);
bool curve_key_is_valid(const char *text);

/* Over TCP, a peer's routing id is its id followed by this tag. A public key never travels in the
 * clear, so only its holder and the broker can work the tag out, and no other peer can take over
 * that routing id. */
struct id curve_key_tag(const char *public_key);

/* A key file is a czmq secret certificate, with the broker's public key in its metadata. */
int curve_read_key_file(const char *path, struct curve_keys *keys, struct error *err);
/* NULL on failure. Caller frees. */
char *curve_format_key_file(const char *name, const char *role, const struct curve_keys *keys,
                            struct error *err);
#endif
