/* poll.h - waiting on sockets and descriptors together. */
#ifndef COMMON_TRANSPORT_POLL_H
#define COMMON_TRANSPORT_POLL_H
#include "common/transport/socket.h"

/* One thing to wait for: a socket, or else a descriptor. With neither (-1) it is skipped. */
struct poll_item {
    struct socket *socket;
    int fd;
    bool ready;
};

#define POLL_ITEMS_MAX 8

/* Sleeps until an item is readable, a signal is handled or wait_ms has passed, and sets `ready` in
 * every item. A ready socket must be read, though it may turn out to have no message. */
void poll_wait(struct poll_item *items, size_t count, int wait_ms);
#endif
