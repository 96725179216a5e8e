/* keys.h - the keys that may connect over TCP, and the broker's own. All are facts in the journal,
 * so a standby has them too. */
#ifndef BROKER_SERVER_KEYS_H
#define BROKER_SERVER_KEYS_H
#include "broker/store/store.h"
#include "common/protocol/message.h"
#include "common/transport/curve.h"

struct key {
    const struct key_fact *fact;
    struct id tag;
};

struct keys;

/* Borrows the store. */
struct keys *keys_load(struct store *store);
void keys_destroy(struct keys *keys);

/* The broker's own key pair, which is made on first use. */
struct curve_keys keys_identity(struct keys *keys);

/* Each is NULL for a key that is unknown or revoked. */
const struct key *keys_by_public(const struct keys *keys, const char *public_key);
const struct key *keys_by_name(const struct keys *keys, const char *name);

int keys_add(struct keys *keys, const struct msg_key_add *request, struct error *err);
int keys_revoke(struct keys *keys, const char *name, struct error *err);
/* In the arena. */
struct msg_keys keys_list(struct keys *keys, struct arena *arena);

/* Copies the keys of another journal into one that has none. */
void keys_inherit(struct store *store, const char *location);
#endif
