/* subscriptions.h - the topic prefixes that one publisher's subscribers have asked for. No I/O. */
#ifndef BROKER_SERVER_SUBSCRIPTIONS_H
#define BROKER_SERVER_SUBSCRIPTIONS_H
#include "common/protocol/shape.h"

/* More than any topic has, with its NUL. */
#define TOPIC_BYTES_MAX 128

struct subscriptions;

struct subscriptions *subscriptions_create(void);
void subscriptions_destroy(struct subscriptions *subscriptions);

/* Takes a message from ZeroMQ's XPUB socket, which reports the first subscription to a prefix and
 * the end of the last. Returns the prefix if it is new, good until the next call; otherwise NULL.
 */
const char *subscriptions_apply(struct subscriptions *subscriptions, struct bytes message);

bool subscriptions_exist(const struct subscriptions *subscriptions);
/* Whether one of the prefixes starts this topic. `except` is a prefix to leave out, or NULL. */
bool subscriptions_match(const struct subscriptions *subscriptions, const char *topic,
                         const char *except);
#endif
