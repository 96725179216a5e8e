#include "common/transport/poll.h"

#include <poll.h>

/* zmq_poll would ask each socket for its state before and after the wait, at two system calls a
 * time. Here a socket that is known to be drained is not asked. */
void poll_wait(struct poll_item *items, size_t count, int wait_ms)
{
    struct pollfd polled[POLL_ITEMS_MAX];
    g_assert(count <= POLL_ITEMS_MAX);
    for (size_t i = 0; i < count; i++) {
        struct socket *socket = items[i].socket;
        polled[i] = (struct pollfd){socket ? socket_fd(socket) : items[i].fd, POLLIN};
        items[i].ready = socket && socket_has_input(socket);
        wait_ms = items[i].ready ? 0 : wait_ms;
    }
    if (poll(polled, count, wait_ms) <= 0)
        return;
    for (size_t i = 0; i < count; i++)
        items[i].ready |= polled[i].revents != 0;
}
