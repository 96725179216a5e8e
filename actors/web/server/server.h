/* server.h - the HTTP server. It has no thread, and never waits. */
#ifndef ACTORS_WEB_SERVER_SERVER_H
#define ACTORS_WEB_SERVER_SERVER_H
#include "actors/web/gateway.h"

struct web_server;

/* Takes the listening socket, and borrows the gateway. */
struct web_server *web_server_open(struct gateway *gateway, int listen_fd, struct error *err);
void web_server_close(struct web_server *server);

/* Readable when there is work. */
int web_server_fd(const struct web_server *server);
/* Does that work. Call it before each sleep; it may lower *wait_ms. */
void web_server_pump(struct web_server *server, int *wait_ms);
#endif
