/* exchange.h - one HTTP request and its response. A handler either responds, or asks the broker and
 * goes on when the answer comes; meanwhile the connection is set aside. */
#ifndef ACTORS_WEB_EXCHANGE_H
#define ACTORS_WEB_EXCHANGE_H
#include <microhttpd.h>

#include "actors/web/gateway.h"
#include "common/protocol/shape_json.h"

struct exchange;
typedef void exchange_handler(struct exchange *exchange);
typedef void exchange_callback(struct exchange *exchange, const struct msg *answer);

struct exchange {
    struct gateway *gateway;
    struct MHD_Connection *connection;
    struct arena *arena;
    struct bearer bearer;
    const char *operand; /* the part of the path that its route leaves open */
    json_t *input;       /* the body: an object */
    void *state;         /* the handler's, in the arena */
    /* For a response that lasts: called about once a second, and when the exchange is over. */
    void (*tick)(struct exchange *exchange, bool closing);
    exchange_handler *end;
    /* If set, it gives the response when the broker does not answer within a short timeout. */
    exchange_handler *without_broker;

    /* For the server and the routes. */
    exchange_handler *handler;
    bool takes_body;
    GString *body;
    exchange_callback *callback;
    unsigned status, status_if_refused;
    struct MHD_Response *response;
    int64_t deadline_ms; /* while the broker is asked */
    bool is_suspended;
};

struct exchange *exchange_create(struct gateway *gateway, struct MHD_Connection *connection);
void exchange_destroy(struct exchange *exchange);

/* NULL if it is absent. A header need not be UTF-8, and a parameter is. */
const char *exchange_header(const struct exchange *exchange, const char *name);
const char *exchange_parameter(const struct exchange *exchange, const char *name);

/* Each of these has responded with 400 if it returns false. An absent value is left as it was. */
bool exchange_number(struct exchange *exchange, const char *name, const char *text, int64_t least,
                     int64_t most, int64_t *number);
/* The index of a value among the choices, which end with NULL. */
bool exchange_choice(struct exchange *exchange, const char *name, const char *text,
                     const char *const *choices, unsigned *index);
/* Reads the body, as json_unpack does. */
bool exchange_unpack(struct exchange *exchange, const char *format, ...);
bool exchange_usd(struct exchange *exchange, const char *name, const json_t *usd,
                  struct maybe_int *nanousd);

/* A refusal becomes the response, with the given status. */
void exchange_ask(struct exchange *exchange, struct msg request, unsigned status_if_refused,
                  exchange_callback *callback);
/* The same, with pages joined as by client_send. */
void exchange_ask_pages(struct exchange *exchange, struct msg request, size_t join_bytes,
                        unsigned status_if_refused, exchange_callback *callback);

/* These take the response, and the value. */
void exchange_respond(struct exchange *exchange, unsigned status, const char *type,
                      struct MHD_Response *response);
void exchange_json(struct exchange *exchange, unsigned status, json_t *value);
void exchange_text(struct exchange *exchange, unsigned status, const char *type, char *text);
void exchange_fail(struct exchange *exchange, unsigned status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Suspend only from within a call by the HTTP library. Waking one that is awake does nothing. */
void exchange_suspend(struct exchange *exchange);
void exchange_wake(struct exchange *exchange);
/* Gives up on a broker that is too slow, or on any when the gateway is closing. */
void exchange_tick(struct exchange *exchange, bool closing);
#endif
