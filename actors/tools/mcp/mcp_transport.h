/* mcp_transport.h - carries one message at a time to an MCP server, and brings back the reply. */
#ifndef ACTORS_TOOLS_MCP_MCP_TRANSPORT_H
#define ACTORS_TOOLS_MCP_MCP_TRANSPORT_H
#include "actors/runtime/child/child.h"
#include "actors/runtime/tool_context.h"
#include "actors/tools/mcp/rpc.h"

/* Of one message from a server. */
#define MCP_MESSAGE_BYTES_MAX (16 * MIB)

struct outgoing {
    const json_t *message;      /* a request or a notification */
    const json_t *cancellation; /* what withdraws it if the wait is given up, or NULL */
    const char *version;        /* of the protocol; NULL until one is chosen */
    const json_t *input_schema; /* of the tool that is called, or NULL */
    int64_t deadline_ms;        /* monotonic */
};

enum exchange_end {
    EXCHANGE_DONE,    /* a request has its reply; a notification is on its way */
    EXCHANGE_REFUSED, /* the server rejected the request */
    EXCHANGE_BROKEN,
    EXCHANGE_TIMED_OUT,
    EXCHANGE_ABANDONED, /* by the wait hook */
};

struct exchange {
    enum exchange_end end;
    bool delivered; /* false only if the server cannot have acted on the message */
    json_t *reply;
    /* Set unless it is EXCHANGE_DONE. The cause follows the server's name in a sentence, and is not
     * redacted. */
    const char *cause, *remedy;
};

void exchange_clear(struct exchange *exchange);
typedef struct exchange Exchange;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exchange, exchange_clear)

struct transport {
    /* Without a connection, it starts the process or a new session. */
    struct exchange (*send)(struct transport *transport, const struct outgoing *outgoing,
                            struct arena *arena);
    /* The end of what the server has printed, as redacted text. Or NULL. */
    const char *(*printed)(const struct transport *transport, struct arena *arena);
    void (*disconnect)(struct transport *transport);
    void (*destroy)(struct transport *transport);

    const struct tool_context *tool_context;
    int probe_ms;   /* how long to wait for a reply that may never come */
    bool connected; /* false once the process or the session is gone, and the handshake with it */
    bool has_state; /* a process or a session, which disconnecting would end */
    const char *server; /* its name in the pipeline */
    int64_t asking_ms;  /* spent waiting for a person in this call, which extends every deadline */
};

/* Both borrow their arguments. Neither connects yet. */
struct transport *transport_stdio_create(const struct tool_context *tool_context,
                                         const struct child_spec *spec);
struct transport *transport_http_create(const struct tool_context *tool_context,
                                        const struct tool *tool, struct error *err);

/* Puts an elicitation to a person, and gives its result. Caller owns it. */
json_t *transport_elicit(struct transport *transport, const json_t *request);
/* The answer to one of the server's own requests, which may take a person. Caller owns it. */
json_t *transport_answer(struct transport *transport, const json_t *request);

/* For the transports. Lowers *wait_ms to what is allowed, or returns false and ends the exchange.
 */
bool transport_may_wait(const struct transport *transport, int64_t deadline_ms, int *wait_ms,
                        struct exchange *exchange);
/* `end` is EXCHANGE_TIMED_OUT or EXCHANGE_ABANDONED. */
void exchange_give_up(struct exchange *exchange, enum exchange_end end);
void exchange_overflow(struct exchange *exchange, struct arena *arena);
#endif
