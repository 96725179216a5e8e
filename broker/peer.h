/* peer.h - the name by which the core knows whoever sends it a message. On the broker's own host
 * that is an id. Over TCP it is "ID@KEY", so a peer can act only for what its own key was given. */
#ifndef BROKER_PEER_H
#define BROKER_PEER_H
#include <string.h>

#include "common/base/id.h"
#include "common/base/limits.h"

struct peer {
    char text[ID_LENGTH + 1 + NAME_BYTES_MAX + 1];
};

static inline struct peer peer_of(const char *name)
{
    struct peer peer = {0};
    memcpy(peer.text, name, strnlen(name, sizeof peer.text - 1));
    return peer;
}

/* NULL for a peer on the broker's host. */
static inline const char *peer_key(const char *name)
{
    const char *at = strchr(name, '@');
    return at ? at + 1 : NULL;
}

static inline struct id peer_id(const char *name)
{
    struct id id = {0};
    memcpy(id.text, name, strnlen(name, ID_LENGTH));
    return id;
}

/* The peer with that id and the other one's key. */
static inline struct peer peer_beside(const char *other, const char *id)
{
    struct peer peer = peer_of(other);
    memcpy(peer.text, peer_id(id).text, ID_LENGTH);
    return peer;
}
#endif
