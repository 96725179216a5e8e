/* listeners.h - the broker's sockets: two in the state directory, and for a fleet two more on TCP.
 */
#ifndef BROKER_SERVER_LISTENERS_H
#define BROKER_SERVER_LISTENERS_H
#include "broker/peer.h"
#include "broker/server/keys.h"
#include "broker/server/subscriptions.h"
#include "common/host/home.h"

/* A message from a known peer. Valid until the next read. */
struct incoming {
    struct peer peer;
    enum peer_role role;
    struct bytes body; /* empty when the peer has just connected */
};

struct listeners;

/* `listen` is a TCP address, or NULL; the keys are needed only with one. Borrows its arguments. */
struct listeners *listeners_open(const struct home *home, const char *listen, struct keys *keys,
                                 struct error *err);
void listeners_close(struct listeners *listeners);

/* Sleeps until there may be something to read, or wait_ms has passed. Meanwhile it authenticates
 * new connections and notes subscriptions. False if signal_fd is readable. */
bool listeners_wait(struct listeners *listeners, int signal_fd, int wait_ms);
/* False if nothing is waiting. */
bool listeners_read(struct listeners *listeners, struct incoming *incoming);

/* A message is dropped if its peer is gone or its queue is full. */
void listeners_send(struct listeners *listeners, const char *peer, struct bytes body);
void listeners_publish(struct listeners *listeners, const char *topic, struct bytes body);

/* For that long, answers each request with `broken`. False if signal_fd is readable. */
bool listeners_refuse_all(struct listeners *listeners, int signal_fd, int64_t duration_ms,
                          const char *error);

bool listeners_have_subscribers(const struct listeners *listeners);
/* As subscriptions_match, for the subscribers on both transports. */
bool listeners_want(const struct listeners *listeners, const char *topic, const char *except);
/* A prefix that has gained its first subscriber, or NULL if there are no more. Caller frees. */
char *listeners_take_new_prefix(struct listeners *listeners);

/* For a revoked key, since ZeroMQ cannot close one connection. Peers whose keys are still valid
 * reconnect by themselves. */
int listeners_drop_tcp_connections(struct listeners *listeners, struct error *err);
#endif
