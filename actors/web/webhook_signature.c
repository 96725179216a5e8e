#include "actors/web/webhook_signature.h"

#include <string.h>

#include "actors/client/web_access.h"

#define STANDARD_PREFIX "whsec_"
#define KEY_BYTES_MIN 16
#define CLOCK_SKEW_S_MAX 300
#define SHA256_BYTES 32

const struct webhook_key *webhook_key_create(const char *secret, struct arena *arena,
                                             struct error *err)
{
    struct webhook_key *key = arena_new(arena, struct webhook_key, 1);
    key->is_standard = g_str_has_prefix(secret, STANDARD_PREFIX);
    if (key->is_standard)
        key->bytes.data =
            arena_adopt(arena, g_base64_decode(secret + strlen(STANDARD_PREFIX), &key->bytes.size));
    else
        key->bytes = (struct bytes){arena_text(arena, secret), strlen(secret)};
    if (key->bytes.size >= KEY_BYTES_MIN)
        return key;
    error_set(err, "the secret has fewer than %d bytes; make one with `openssl rand -hex 32`",
              KEY_BYTES_MIN);
    return NULL;
}

/* Compares digests, so that the time taken says nothing about the expected text. */
static bool is_same_secret(const char *given, const char *expected)
{
    return g_str_equal(token_digest(given).text, token_digest(expected).text);
}

/* GitHub signs only the body, and not the delivery's id. So the signature names the delivery. */
static const char *verify_github(const struct webhook_key *key, const struct delivery *delivery,
                                 struct error *err)
{
    if (!delivery->hub_signature) {
        error_set(err, "sign the body, in the header X-Hub-Signature-256");
        return NULL;
    }
    g_autofree char *hex =
        g_compute_hmac_for_data(G_CHECKSUM_SHA256, key->bytes.data, key->bytes.size,
                                delivery->body.data, delivery->body.size);
    g_autofree char *expected = g_strconcat("sha256=", hex, NULL);
    if (is_same_secret(delivery->hub_signature, expected))
        return delivery->hub_signature;
    error_set(err, "X-Hub-Signature-256 does not match the body and the secret");
    return NULL;
}

static char *standard_signature(const struct webhook_key *key, const struct delivery *delivery)
{
    g_autofree char *head = g_strconcat(delivery->id, ".", delivery->timestamp, ".", NULL);
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, key->bytes.data, key->bytes.size);
    g_hmac_update(hmac, (const guchar *)head, -1);
    g_hmac_update(hmac, delivery->body.data, (gssize)delivery->body.size);
    guint8 digest[SHA256_BYTES];
    gsize size = sizeof digest;
    g_hmac_get_digest(hmac, digest, &size);
    g_autofree char *encoded = g_base64_encode(digest, size);
    return g_strconcat("v1,", encoded, NULL);
}

static const char *verify_standard(const struct webhook_key *key, const struct delivery *delivery,
                                   int64_t now_s, struct error *err)
{
    if (!delivery->id || !delivery->timestamp || !delivery->signature) {
        error_set(err, "sign the body, in the headers webhook-id, webhook-timestamp and "
                       "webhook-signature");
        return NULL;
    }
    if (!g_ascii_string_to_signed(delivery->timestamp, 10, now_s - CLOCK_SKEW_S_MAX,
                                  now_s + CLOCK_SKEW_S_MAX, NULL, NULL)) {
        error_set(err, "webhook-timestamp is not within %d seconds of now", CLOCK_SKEW_S_MAX);
        return NULL;
    }
    g_autofree char *expected = standard_signature(key, delivery);
    /* A sender that is changing its secret signs with both. */
    g_auto(GStrv) signatures = g_strsplit(delivery->signature, " ", -1);
    for (char **signature = signatures; *signature; signature++)
        if (is_same_secret(*signature, expected))
            return delivery->id;
    error_set(err, "webhook-signature does not match the body and the secret");
    return NULL;
}

const char *webhook_verify(const struct webhook_key *key, const struct delivery *delivery,
                           int64_t now_ms, struct error *err)
{
    return key->is_standard ? verify_standard(key, delivery, now_ms / 1000, err)
                            : verify_github(key, delivery, err);
}
