/* loopback.h - a forked HTTP server that follows a script, one connection at a time. */
#ifndef TESTS_UNIT_NET_LOOPBACK_H
#define TESTS_UNIT_NET_LOOPBACK_H
#include <glib.h>
#include <stdbool.h>

#define OK_UNTIL_CLOSE "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n"

/* What the server does with one request. */
struct act {
    const char *bytes;    /* written as they are; or NULL */
    const char *body;     /* written as a whole response of status 200; or NULL */
    const char *repeated; /* then written over and over until the client leaves; or NULL */
    const char *farewell; /* written before closing, when loopback_close_idle says so; or NULL */
    bool closes;
};

typedef struct loopback {
    GPid pid;
    int port;
    char url[32];
    int log, control;
} Loopback;

/* Requests after the last act are logged and dropped. */
struct loopback *loopback_start(const struct act *acts, size_t count);
void loopback_destroy(struct loopback *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loopback, loopback_destroy)

/* Returns once the server has written its farewell and closed the connection. */
void loopback_close_idle(const struct loopback *server);

/* "<connected>" for each connection, and each request as it came. Caller frees. */
char *loopback_log(const struct loopback *server);
size_t loopback_count(const struct loopback *server, const char *part);
#endif
