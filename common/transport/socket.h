/* socket.h - the ZeroMQ sockets that troupe uses. Nothing here blocks; poll.h does the waiting.
 * A socket belongs to one thread at a time. */
#ifndef COMMON_TRANSPORT_SOCKET_H
#define COMMON_TRANSPORT_SOCKET_H
#include "common/protocol/shape.h"
#include "common/transport/curve.h"

enum socket_kind {
    SOCKET_SERVER, /* ROUTER: its frames are a peer's id and a message */
    SOCKET_PEER,   /* DEALER: one frame. It sends an empty one each time that it connects */
    /* The same, but it reconnects without backing off. It is for the few processes that start a
     * broker when there is none. */
    SOCKET_FAST_PEER,
    SOCKET_PUBLISHER,  /* XPUB: its frames are a topic and a message. It reads subscriptions */
    SOCKET_SUBSCRIBER, /* SUB */
    SOCKET_AUTH,       /* REP: see auth.h */
};

struct socket;

/* `name` is a peer's id, or NULL. Peers and subscribers connect, and the others bind. */
struct socket *socket_open(enum socket_kind kind, const char *endpoint, const char *name,
                           struct error *err);
/* The same over TCP, which is always encrypted. One that connects tries all the endpoints, and uses
 * whichever answer. One that binds needs auth_open first, and `name` is its domain there. */
struct socket *socket_open_secure(enum socket_kind kind, const char *const *endpoints,
                                  const char *name, const struct curve_keys *keys,
                                  struct error *err);
void socket_close(struct socket *socket);

/* Drops every connection, with whatever is queued on it, and connects again. */
void socket_reconnect(struct socket *socket);
/* For a peer over TCP: true once a server has refused its key. */
bool socket_was_refused(struct socket *socket);

void socket_subscribe(struct socket *socket, const char *topic_prefix);
/* Undoes one call of that. */
void socket_unsubscribe(struct socket *socket, const char *topic_prefix);

/* `head` is the peer's id or the topic, where the kind has one. False if the message was dropped,
 * because the other side is away or is not keeping up. */
bool socket_send(struct socket *socket, const char *head, struct bytes body);

/* Valid until the socket's next read. */
struct frames {
    struct bytes head;
    struct bytes body;
    const char *key; /* the sender's public key, over TCP; otherwise NULL */
};

/* False if nothing is waiting. A message with the wrong number of frames is skipped. */
bool socket_read(struct socket *socket, struct frames *frames);

/* If false, its descriptor becomes readable when a message comes. */
bool socket_has_input(struct socket *socket);
/* For another event loop. It signals only changes, so read until nothing is waiting before each
 * sleep. */
int socket_fd(const struct socket *socket);
/* The libzmq socket, for the other files in this folder. */
void *socket_handle(struct socket *socket);
#endif
