/* outbox.h - what a batch has to say, held back until its records are committed. */
#ifndef BROKER_SERVER_OUTBOX_H
#define BROKER_SERVER_OUTBOX_H
#include "broker/server/doors.h"

struct outbox;

struct outbox *outbox_create(struct doors *doors);
void outbox_destroy(struct outbox *outbox);

void outbox_send(struct outbox *outbox, const char *peer, const struct msg *msg);
void outbox_publish(struct outbox *outbox, const char *topic, struct bytes event);
size_t outbox_bytes(const struct outbox *outbox);

/* What a peer cannot take is dropped: every request and order is repeated until it has effect. */
void outbox_release(struct outbox *outbox);
/* For a batch that could not be committed: each answer becomes `broken`; the rest is dropped. */
void outbox_retract(struct outbox *outbox, const char *error);
#endif
