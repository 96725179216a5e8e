/* outbox.h - a batch's messages and events, held back until its records are committed. */
#ifndef BROKER_SERVER_OUTBOX_H
#define BROKER_SERVER_OUTBOX_H
#include "broker/server/listeners.h"

struct outbox;

struct outbox *outbox_create(struct listeners *listeners);
void outbox_destroy(struct outbox *outbox);

void outbox_send(struct outbox *outbox, const char *peer, const struct msg *msg);
void outbox_publish(struct outbox *outbox, const char *topic, struct bytes event);
size_t outbox_bytes(const struct outbox *outbox);

/* Sends everything. It is safe for some to be dropped, since every request and order is repeated
 * until it has had its effect. */
void outbox_release(struct outbox *outbox);
/* For a batch that could not be committed: each answer becomes `broken`; the rest is dropped. */
void outbox_retract(struct outbox *outbox, const char *error);
#endif
