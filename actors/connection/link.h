/* link.h - a process's connection to the broker. It keeps each request until it is answered, and
 * sends it again after a reconnect, so its user need not care that a broker has come and gone. */
#ifndef ACTORS_CONNECTION_LINK_H
#define ACTORS_CONNECTION_LINK_H
#include "actors/connection/uplink.h"
#include "common/protocol/message.h"

struct link;

/* With starts_broker, it starts a local broker now, and again whenever it finds none. Borrows the
 * uplink. */
struct link *link_open(const struct uplink *uplink, const char *id, bool starts_broker,
                       struct error *err);
void link_close(struct link *link);

/* From now on, each request that can offer a private worker names these as that worker's variables.
 * They are copied. */
void link_set_worker_variables(struct link *link, const struct variables *variables);

/* Returns the id that its answer will carry. */
int64_t link_request(struct link *link, struct msg msg);
/* Stops sending that request. Its answer, if one still comes, is dropped. */
void link_forget(struct link *link, int64_t id);
/* Sends a message that gets no answer. It is sent once, and is lost if the broker is away. */
void link_notify(struct link *link, struct msg msg);

/* The next message, in the arena; false if none waits. Each answer comes once. `welcome` marks
 * every new connection. */
bool link_read(struct link *link, struct msg *msg, struct arena *arena);

/* Call it before each sleep; it may lower *wait_ms. Fails if the broker cannot be started, has
 * refused the key, or is outdated. */
int link_before_sleep(struct link *link, int *wait_ms, struct error *err);

/* True if the broker is from an earlier release than this program. */
bool link_has_outdated_broker(const struct link *link);

struct socket *link_socket(const struct link *link);
#endif
