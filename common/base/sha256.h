/* sha256.h - SHA-256 from Nettle, which uses the processor's own instructions for it and is then
 * several times quicker than GLib's. */
#ifndef COMMON_BASE_SHA256_H
#define COMMON_BASE_SHA256_H
#include <nettle/sha2.h>

/* In lower-case hexadecimal. */
struct sha256_text {
    char text[2 * SHA256_DIGEST_SIZE + 1];
};

struct sha256_text sha256_of(const void *bytes, size_t size);
struct sha256_text sha256_of_text(const char *text);
/* The first `size` bytes of the text's digest, at most SHA256_DIGEST_SIZE. */
void sha256_bytes_of_text(const char *text, void *digest, size_t size);
/* Of all that Nettle's sha256_update has been given. More can be added afterwards. */
struct sha256_text sha256_so_far(const struct sha256_ctx *context);
#endif
