/* auth.h - decides which keys may connect to this process's TCP sockets, by ZeroMQ's authentication
 * protocol, ZAP (RFC 27).
 *
 * While no such socket is open, ZeroMQ admits every key. So open it before binding to TCP. */
#ifndef COMMON_TRANSPORT_AUTH_H
#define COMMON_TRANSPORT_AUTH_H
#include "common/transport/socket.h"

/* `domain` is the name of the socket that the key has connected to. */
typedef bool auth_check(void *context, const char *domain, const char *public_key);

/* A process can have only one. */
struct socket *auth_open(struct error *err);
/* Answers the requests that are waiting. Handshakes stall until it is called. */
void auth_answer(struct socket *auth, auth_check *is_allowed, void *context);
#endif
