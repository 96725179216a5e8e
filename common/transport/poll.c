#include "common/transport/poll.h"

#include <zmq.h>

void poll_wait(struct poll_item *items, size_t count, int wait_ms)
{
    zmq_pollitem_t polled[POLL_ITEMS_MAX];
    g_assert(count <= POLL_ITEMS_MAX);
    for (size_t i = 0; i < count; i++)
        polled[i] =
            (zmq_pollitem_t){.socket = items[i].socket ? socket_handle(items[i].socket) : NULL,
                             .fd = items[i].fd,
                             .events = ZMQ_POLLIN};
    bool any = zmq_poll(polled, (int)count, wait_ms) > 0;
    for (size_t i = 0; i < count; i++)
        items[i].ready = any && polled[i].revents;
}
