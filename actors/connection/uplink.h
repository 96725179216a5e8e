/* uplink.h - where a process's broker is, and the key for it: in the state directory, or as
 * TROUPE_BROKER and TROUPE_KEY say. link.h makes a connection from this. */
#ifndef ACTORS_CONNECTION_UPLINK_H
#define ACTORS_CONNECTION_UPLINK_H
#include "common/host/home.h"
#include "common/transport/poll.h"

#define BROKER_VARIABLE "TROUPE_BROKER"
#define KEY_VARIABLE "TROUPE_KEY"
/* This value of TROUPE_BROKER means the fleet of the state directory's own broker. */
#define BROKER_LOCAL "local"

typedef struct uplink {
    struct home *home;
    bool to_fleet;
    /* These are set only for a broker on TCP. */
    char *addresses;
    char **requests, **events; /* endpoints */
    char *key_path;            /* absolute */
    struct curve_keys keys;
    bool backs_off; /* its link tries ever less often while a local broker is away */
} Uplink;

/* True if the environment names a fleet. */
bool uplink_is_to_fleet(void);

/* With a NULL path, the usual state directory. */
struct uplink *uplink_open(const char *home_path, struct error *err);
void uplink_close(struct uplink *uplink);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Uplink, uplink_close)

/* Opens a socket to the broker: a peer with that routing id, or a SOCKET_SUBSCRIBER to its
 * events. */
struct socket *uplink_connect(const struct uplink *uplink, enum socket_kind kind, const char *id,
                              struct error *err);
#endif
