/* handler.h - the layer that takes messages. The table in core.c says which handler takes each
 * type, who may send it, and what is done before and after. */
#ifndef BROKER_CORE_HANDLERS_HANDLER_H
#define BROKER_CORE_HANDLERS_HANDLER_H
#include "broker/core/state/context.h"

struct request {
    const char *peer; /* as peer.h says */
    const struct msg *msg;
    struct run *run;     /* that the message names, if the table says that it names one */
    struct arena *arena; /* lasts until the answer has been sent */
    enum peer_role role; /* of the sender */

    /* The handler sets these. With no type there is no answer now, except that a request which
     * changes something is answered `ok`, with the fields that the handler has set. */
    struct msg answer;
    enum refusal code;  /* on failure */
    struct cause cause; /* on failure, if it has a typed one. It borrows until the answer is sent */
};

/* On failure the sender is answered `refused`, with err and the request's code. */
typedef int handler(struct core *core, struct request *request, struct error *err);

/* Sets the refusal's code, and passes the status on: `return refuse(request, CODE, error_set())`.
 */
static inline int refuse(struct request *request, enum refusal code, int status)
{
    if (status < 0)
        request->code = code;
    return status;
}

/* The same, for a refusal that has a cause. */
static inline int refuse_for(struct request *request, enum refusal code, struct cause cause,
                             int status)
{
    if (status < 0)
        request->cause = cause;
    return refuse(request, code, status);
}
#endif
