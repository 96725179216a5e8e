/* exchange.h - one HTTP request and its response. A handler either responds, or asks the broker and
 * goes on when the answer comes; meanwhile the connection is set aside. An exchange with no
 * connection is a line of standard input, and is answered on standard output. */
#ifndef ACTORS_WEB_EXCHANGE_H
#define ACTORS_WEB_EXCHANGE_H
#include <microhttpd.h>

#include "actors/web/gateway.h"
#include "common/pipeline/attachments.h"
#include "common/protocol/shape_json.h"

/* The largest task, escaped, a pipeline, and attachments in base64. */
#define BODY_BYTES_MAX                                                                             \
    (2 * TEXT_BYTES_MAX + PIPELINE_FILE_BYTES_MAX + ATTACHMENTS_BYTES_MAX / 2 * 3)
#define RESULT_BYTES_MAX (64 * MIB)
/* The held exchanges that callers may have, and again those that everyone else may. */
#define HELD_MAX 256

struct exchange;
typedef void exchange_handler(struct exchange *exchange);
typedef void exchange_callback(struct exchange *exchange, const struct msg *answer);
/* Returns the body of a failure in another protocol's form. It may change the status. */
typedef json_t *error_wording(struct exchange *exchange, unsigned *status, const char *message);

struct exchange {
    struct gateway *gateway;
    struct MHD_Connection *connection;
    struct arena *arena;
    struct bearer bearer;
    const char *path;
    const char *operand; /* the part of the path that its route leaves open */
    json_t *input;       /* the body: an object */
    void *state;         /* the handler's, in the arena */
    /* For a response that lasts: called about once a second, and when the exchange is over. */
    exchange_handler *tick, *end;
    struct event_stream *stream; /* once it has been opened */
    struct feed_reader reader;   /* if it is added to the feed, it is removed at the end */
    bool is_held;
    bool is_answered; /* it has been given its last JSON value, or needs none */
    bool is_dropped;
    /* If set, it gives the response when the broker does not answer within a short timeout. */
    exchange_handler *without_broker;

    /* For the server and the routes. */
    exchange_handler *handler;
    error_wording *word_error; /* or NULL */
    bool takes_any_body;       /* its handler reads `body`, which need not be JSON */
    size_t body_bytes_max;
    size_t body_bytes; /* that have arrived; past the limit they are counted, and not kept */
    GString *body;
    GPtrArray *headers; /* of the response: a name, its value, and so on */
    exchange_callback *callback;
    unsigned status, status_if_refused;
    struct MHD_Response *response;
    int64_t deadline_ms; /* while the broker is asked */
    bool is_suspended;
};

struct exchange *exchange_create(struct gateway *gateway, struct MHD_Connection *connection);
void exchange_destroy(struct exchange *exchange);

void exchange_add_body(struct exchange *exchange, const char *bytes, size_t size);
/* False if it has responded with 413. */
bool exchange_check_size(struct exchange *exchange, uint64_t body_bytes);
/* Sets `input`. False if it has responded with 400. */
bool exchange_parse_body(struct exchange *exchange);

/* NULL if it is absent. A header need not be UTF-8, and a parameter is. */
const char *exchange_header(const struct exchange *exchange, const char *name);
const char *exchange_parameter(const struct exchange *exchange, const char *name);

/* Each of these has responded with 400 if it returns false. An absent value is left as it was. */
bool exchange_number(struct exchange *exchange, const char *name, const char *text, int64_t least,
                     int64_t most, int64_t *number);
/* The index of a value among the choices, which end with NULL. */
bool exchange_choice(struct exchange *exchange, const char *name, const char *text,
                     const char *const *choices, unsigned *index);
/* A parameter that is true or false. */
bool exchange_switch(struct exchange *exchange, const char *name, bool *is_on);
/* Reads the body, as json_unpack does. */
bool exchange_unpack(struct exchange *exchange, const char *format, ...);
bool exchange_usd(struct exchange *exchange, const char *name, const json_t *usd,
                  struct maybe_int *nanousd);

/* Lets the exchange last: as a stream, or while it waits for a run. Only so many may, so that short
 * requests always find a connection. False if it has responded with 503. */
bool exchange_hold(struct exchange *exchange);
/* Ends it with nothing more said. */
void exchange_drop(struct exchange *exchange);

/* As gateway_worker. NULL if it has responded with 503. */
const char *exchange_worker(struct exchange *exchange, bool on_fleet);

/* A refusal becomes the response, with the given status. A `show` that waits has no time limit, and
 * needs an exchange that is held. */
void exchange_ask(struct exchange *exchange, struct msg request, unsigned status_if_refused,
                  exchange_callback *callback);
/* The same, with pages joined as by client_send. */
void exchange_ask_pages(struct exchange *exchange, struct msg request, size_t join_bytes,
                        unsigned status_if_refused, exchange_callback *callback);

/* For the response to come. The texts are borrowed. */
void exchange_add_header(struct exchange *exchange, const char *name, const char *value);
void exchange_empty(struct exchange *exchange, unsigned status);
/* These take the response, and the value. If a stream is open, a JSON value or a failure is its
 * last message. */
void exchange_respond(struct exchange *exchange, unsigned status, const char *type,
                      struct MHD_Response *response);
void exchange_json(struct exchange *exchange, unsigned status, json_t *value);
void exchange_text(struct exchange *exchange, unsigned status, const char *type, char *text);
/* 400 is only for a request that breaks its schema in openapi.json. One that fits the schema, and
 * has a value that cannot be used, gets 422. */
void exchange_fail(struct exchange *exchange, unsigned status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* False for a request that needed no token. */
bool exchange_token_is_revoked(const struct exchange *exchange);

/* Suspend only from within a call by the HTTP library. Waking one that is awake does nothing. */
void exchange_suspend(struct exchange *exchange);
void exchange_wake(struct exchange *exchange);
/* Gives up on a broker that is too slow, or on any when the gateway is closing. Ends a held
 * exchange whose client has left, or whose token has been revoked. */
void exchange_tick(struct exchange *exchange, bool closing);
#endif
