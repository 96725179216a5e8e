#include "common/transport/auth.h"

#include <czmq.h>

#define ZAP_ENDPOINT "inproc://zeromq.zap.01"

/* The frames of a request. */
enum {
    ZAP_VERSION,
    ZAP_REQUEST_ID,
    ZAP_DOMAIN,
    ZAP_ADDRESS,
    ZAP_ROUTING_ID,
    ZAP_MECHANISM,
    ZAP_KEY,
    ZAP_FRAMES
};

struct socket *auth_open(struct error *err)
{
    return socket_open(SOCKET_AUTH, ZAP_ENDPOINT, NULL, err);
}

static void answer(void *handle, zmsg_t *request, auth_check *is_allowed, void *context)
{
    zframe_t *frames[ZAP_FRAMES] = {zmsg_first(request)};
    for (size_t i = 1; i < MIN(zmsg_size(request), ZAP_FRAMES); i++)
        frames[i] = zmsg_next(request);
    /* Requests come from libzmq, which always sends the frames before the key. */
    g_autofree char *request_id = zframe_strdup(frames[ZAP_REQUEST_ID]);
    g_autofree char *domain = zframe_strdup(frames[ZAP_DOMAIN]);
    struct curve_key key = {0};
    bool allowed = frames[ZAP_KEY] && zframe_streq(frames[ZAP_MECHANISM], "CURVE") &&
                   zframe_size(frames[ZAP_KEY]) == CURVE_KEY_BYTES &&
                   zmq_z85_encode(key.text, zframe_data(frames[ZAP_KEY]), CURVE_KEY_BYTES) &&
                   is_allowed(context, domain, key.text);
    /* The fifth frame comes back with each of the peer's messages, as its "User-Id". */
    zstr_sendx(handle, "1.0", request_id, allowed ? "200" : "400", "", allowed ? key.text : "", "",
               NULL);
}

void auth_answer(struct socket *auth, auth_check *is_allowed, void *context)
{
    void *handle = socket_handle(auth);
    for (zmsg_t *request; (zsock_events(handle) & ZMQ_POLLIN) && (request = zmsg_recv(handle));) {
        answer(handle, request, is_allowed, context);
        zmsg_destroy(&request);
    }
}
