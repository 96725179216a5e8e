/* wire.h - ZeroMQ. Nothing here blocks, except wire_wait. */
#ifndef COMMON_WIRE_H
#define COMMON_WIRE_H
#include "common/id.h"
#include "common/protocol/shape.h"

enum wire_kind {
    WIRE_SERVER,     /* ROUTER: frames are a peer's id and a message */
    WIRE_PEER,       /* DEALER: one frame. It sends an empty one each time that it connects */
    WIRE_KEEN_PEER,  /* the same without backing off, for the few that see to it that there is a
                        server */
    WIRE_PUBLISHER,  /* XPUB: frames are a topic and a message; it reads subscriptions */
    WIRE_SUBSCRIBER, /* SUB */
    WIRE_GATE,       /* it is asked about each key that connects to this process over CURVE */
};

/* Good until the next read. `head` is the peer's id or the topic, where the kind has one. */
struct frames {
    struct bytes head;
    struct bytes body;
    const char *key; /* the sender's public key, over CURVE; otherwise NULL */
};

/* A CURVE key, in Z85. */
struct wire_key {
    char text[41];
};

struct wire_keys {
    struct wire_key public, secret;
    struct wire_key server; /* for one that connects: the other side's public key */
};

struct wire_keys wire_make_keys(void);
bool wire_key_is_valid(const char *text);

/* A peer's routing id over TCP is its id and then this. A public key never travels in the clear,
 * so only its holder and the broker can work it out, and no other peer can take over that id. */
struct id wire_key_tag(const char *public_key);

/* Does, with no thread or socket, the set-up that forked children would each repeat. */
void wire_preload(void);

struct wire;

/* `name` is a peer's id, or NULL. Servers and publishers bind; the others connect. */
struct wire *wire_open(enum wire_kind kind, const char *endpoint, const char *name,
                       struct error *err);
/* The same over TCP, which is always CURVE. One that connects tries all the endpoints, and uses
 * whichever answers. One that binds needs a gate, which is told its `name`. */
struct wire *wire_open_secure(enum wire_kind kind, const char *const *endpoints, const char *name,
                              const struct wire_keys *keys, struct error *err);
void wire_close(struct wire *wire);

void wire_subscribe(struct wire *wire, const char *topic_prefix);

/* False if the message was dropped: the other side is away, or not keeping up. */
bool wire_send(struct wire *wire, const char *head, struct bytes body);

/* False if nothing waits. A message with the wrong number of frames is skipped. */
bool wire_read(struct wire *wire, struct frames *frames);

/* Answers the gate's questions. `door` is the name of the wire that the key has connected to. */
void wire_keep_gate(struct wire *gate,
                    bool (*admit)(void *context, const char *door, const char *key), void *context);
/* For one that connects: true once a server has turned its key away. */
bool wire_was_refused(struct wire *wire);

/* For another event loop. It signals only changes: read until nothing waits before each sleep. */
int wire_fd(const struct wire *wire);

/* One thing to wait for: a wire, or else a descriptor. With neither it is passed over. */
struct wire_watch {
    struct wire *wire;
    int fd;
    bool ready;
};
#define WIRE_WATCHES_MAX 8
void wire_wait(struct wire_watch *watches, size_t count, int wait_ms);
#endif
