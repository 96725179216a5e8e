/* webhook_signature.h - checks that a webhook's delivery was signed with its secret. No I/O. */
#ifndef ACTORS_WEB_WEBHOOK_SIGNATURE_H
#define ACTORS_WEB_WEBHOOK_SIGNATURE_H
#include "common/protocol/shape.h"

/* A secret serves one scheme, so that a signature of one cannot be replayed as one of the other. */
struct webhook_key {
    bool is_standard; /* Standard Webhooks, and otherwise GitHub's scheme */
    struct bytes bytes;
};

/* In the arena. A secret that starts with whsec_ is for Standard Webhooks. NULL if it is weak. */
const struct webhook_key *webhook_key_create(const char *secret, struct arena *arena,
                                             struct error *err);

/* A header that is absent is NULL. */
struct delivery {
    struct bytes body;
    const char *hub_signature;              /* X-Hub-Signature-256 */
    const char *id, *timestamp, *signature; /* webhook-id and so on */
};

/* Returns text that is the same for every repeat of this delivery and is covered by its signature;
 * or NULL if the signature is not good. The text is one of the delivery's headers. */
const char *webhook_verify(const struct webhook_key *key, const struct delivery *delivery,
                           int64_t now_ms, struct error *err);
#endif
