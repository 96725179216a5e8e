/* stdio_server.h - MCP on standard input and output, one message to a line. */
#ifndef ACTORS_WEB_SERVER_STDIO_SERVER_H
#define ACTORS_WEB_SERVER_STDIO_SERVER_H
#include "actors/web/gateway.h"

/* Serves until standard input ends or a signal comes. It then cancels the calls still in flight. */
int stdio_server_run(struct gateway *gateway, int signal_fd, struct error *err);
#endif
