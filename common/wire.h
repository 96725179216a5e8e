/* wire.h - ZeroMQ. Nothing here blocks, except wire_wait. */
#ifndef COMMON_WIRE_H
#define COMMON_WIRE_H
#include "common/protocol/shape.h"

enum wire_kind {
    WIRE_SERVER,     /* ROUTER: frames are a peer's id and a message */
    WIRE_PEER,       /* DEALER: one frame. It sends an empty one each time that it connects */
    WIRE_PUBLISHER,  /* XPUB: frames are a topic and a message; it reads subscriptions */
    WIRE_SUBSCRIBER, /* SUB */
};

/* Good until the next read. `head` is the peer's id or the topic, where the kind has one. */
struct frames {
    struct bytes head;
    struct bytes body;
};

struct wire;

/* `name` is a peer's id, or NULL. Servers and publishers bind; the others connect. */
struct wire *wire_open(enum wire_kind kind, const char *endpoint, const char *name,
                       struct error *err);
void wire_close(struct wire *wire);

void wire_subscribe(struct wire *wire, const char *topic_prefix);

/* False if the message was dropped: the other side is away, or not keeping up. */
bool wire_send(struct wire *wire, const char *head, struct bytes body);

/* False if nothing waits. A message with the wrong number of frames is skipped. */
bool wire_read(struct wire *wire, struct frames *frames);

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
