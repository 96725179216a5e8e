/* receipts.h - what makes a client's request safe to repeat.
 *
 * The answer to each request that can change something is stored in the same commit as the change.
 * A repeat gets that answer and is not handled again, whatever has happened since. Refusals are
 * stored too, so a request that was refused cannot take effect later. */
#ifndef BROKER_CORE_HANDLERS_RECEIPTS_H
#define BROKER_CORE_HANDLERS_RECEIPTS_H
#include "broker/core/state/context.h"

/* The name is the sender's id, the request's id, and a digest of the sender and the request. So one
 * client's receipts are stored side by side, and a commit changes few pages for them. The name is
 * empty for a request with no id, which cannot be told from a new one and so has no receipt. */
struct receipt {
    char name[2 * ID_LENGTH + sizeof(struct msg_digest)];
    struct msg_digest digest;
};

struct receipt receipt_for(struct core *core, const char *peer, const struct msg *request);
/* False if the request is new. The answer is put in the arena. */
bool receipt_find(struct core *core, const struct receipt *receipt, struct msg *answer,
                  struct arena *arena);
void receipt_store(struct core *core, const struct receipt *receipt, const struct msg *answer);
/* The number by which an event names the request that caused it. */
int64_t receipt_origin(const struct receipt *receipt);
#endif
