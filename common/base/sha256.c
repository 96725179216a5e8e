#include "common/base/sha256.h"

#include <nettle/base16.h>
#include <string.h>

struct sha256_text sha256_so_far(const struct sha256_ctx *context)
{
    struct sha256_ctx copy = *context;
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_digest(&copy, sizeof digest, digest);
    struct sha256_text hex = {""};
    base16_encode_update(hex.text, sizeof digest, digest);
    return hex;
}

struct sha256_text sha256_of(const void *bytes, size_t size)
{
    struct sha256_ctx context;
    sha256_init(&context);
    if (size)
        sha256_update(&context, size, bytes);
    return sha256_so_far(&context);
}

struct sha256_text sha256_of_text(const char *text)
{
    return sha256_of(text, strlen(text));
}

void sha256_bytes_of_text(const char *text, void *digest, size_t size)
{
    struct sha256_ctx context;
    sha256_init(&context);
    sha256_update(&context, strlen(text), (const uint8_t *)text);
    sha256_digest(&context, size, digest);
}
