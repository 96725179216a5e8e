/* doors.h - the broker's sockets: two in the state directory, and for a fleet two more on TCP. */
#ifndef BROKER_SERVER_DOORS_H
#define BROKER_SERVER_DOORS_H
#include "broker/core/peer.h"
#include "broker/server/keys.h"
#include "common/home.h"

/* Good until the next read. */
struct arrival {
    struct peer peer;
    enum peer_role role;
    struct bytes body; /* empty for a greeting */
};

struct doors;

/* `listen` is an address; without one, no keys are needed. Borrows all three. */
struct doors *doors_open(const struct home *home, const char *listen, struct keys *keys,
                         struct error *err);
void doors_close(struct doors *doors);

/* Sleeps until a request may wait, or wait_ms has passed. False if signal_fd is readable. */
bool doors_wait(struct doors *doors, int signal_fd, int wait_ms);
/* False if nothing waits. */
bool doors_read(struct doors *doors, struct arrival *arrival);

/* What a peer cannot take is dropped. */
void doors_send(struct doors *doors, const char *peer, struct bytes body);
void doors_publish(struct doors *doors, const char *topic, struct bytes body);

/* For that long, answers each request with `broken`. False if signal_fd is readable. */
bool doors_turn_away(struct doors *doors, int signal_fd, int64_t duration_ms, const char *error);

bool doors_have_subscribers(const struct doors *doors);

/* Cuts every TCP connection. Those whose keys are still good come back by themselves. */
int doors_cut_connections(struct doors *doors, struct error *err);
#endif
