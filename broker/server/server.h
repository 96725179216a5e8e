/* server.h - the broker's event loop: read a batch, step the core, commit once, then send. */
#ifndef BROKER_SERVER_SERVER_H
#define BROKER_SERVER_SERVER_H
#include "broker/store/store.h"
#include "common/host/home.h"

struct server_settings {
    bool exit_when_unused;
    bool has_successor; /* after a failed commit, this broker or a standby serves clients again */
    const char *listen; /* or NULL */
    int64_t worker_timeout_ms;
    size_t actors_max;
    /* Set for a journal from store_open_full: why it cannot be written. The server then runs
     * nothing. For a short while it serves requests that read or prune, and gives others this. */
    const char *out_of_space;
};

struct server;

/* The caller holds the broker's lock. Takes the store. Once this returns, the journal is replayed
 * and the sockets are bound. */
struct server *server_create(const struct home *home, struct store *store,
                             const struct server_settings *settings, struct error *err);
void server_destroy(struct server *server);

/* Serves until it is stopped or unused, or until signal_fd is readable. */
int server_run(struct server *server, int signal_fd, struct error *err);
/* True if server_run failed for want of disk space. It has then left its requests unanswered, for a
 * server with `out_of_space` to take up. */
bool server_ran_out_of_space(const struct server *server);
#endif
