/* http.h - an HTTP client that makes one request at a time and keeps its connections. */
#ifndef ACTORS_NET_HTTP_H
#define ACTORS_NET_HTTP_H
#include "common/base/wait_hook.h"
#include "common/protocol/shape.h"

#define HTTP_CONNECT_TIMEOUT_MS 15000

typedef struct http Http;

/* Call once, before any fork. It starts no thread and opens no socket. It ignores SIGPIPE, which
 * whoever executes another program must undo. */
int http_global_init(struct error *err);

/* Reads the variables that name certificate authorities. Never fork with a client in hand. */
struct http *http_create(void);
void http_destroy(struct http *http);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Http, http_destroy)

struct http_header {
    const char *name;
    const char *value;
};
struct http_header_list LIST_OF(struct http_header);

/* What on_body found in the bytes that it was given. */
enum http_reading {
    HTTP_FILLER,  /* nothing that shows progress, such as a ping */
    HTTP_CONTENT, /* the idle timeout starts again */
    HTTP_ENOUGH,  /* the rest is read only if it comes at once, to keep the connection */
};

struct http_request {
    const char *method;
    const char *url; /* http or https; a redirect is not followed */
    struct http_header_list headers;
    struct bytes body; /* data is NULL for none */

    const struct wait_hook *wait_hook;
    int64_t deadline_ms; /* monotonic */
    int64_t idle_timeout_ms;
    size_t response_bytes_max;

    /* Called once, before the body; it may call http_response_header. Or NULL. */
    void (*on_head)(void *context, const struct http *http, int status);
    enum http_reading (*on_body)(void *context, const char *bytes, size_t size);
    void *context;
};

enum http_outcome {
    HTTP_COMPLETE,  /* with any status */
    HTTP_INVALID,   /* the URL or a header cannot be sent */
    HTTP_UNTRUSTED, /* the server's certificate could not be verified */
    HTTP_BROKEN,    /* no connection could be made, or it failed */
    HTTP_STALLED,   /* the idle timeout passed */
    HTTP_TOO_LARGE,
    HTTP_EXPIRED,   /* the deadline passed */
    HTTP_ABANDONED, /* by the wait hook */
};

struct http_result {
    enum http_outcome outcome;
    bool sent;  /* false only if none of the request was written */
    int status; /* or 0 */
};

/* Writes the request at most once. Unless it completes, err has the cause, which never quotes the
 * URL or a header's value. */
struct http_result http_send(struct http *http, const struct http_request *request,
                             struct error *err);

/* For on_head. NULL if it is absent; valid until the next call. */
const char *http_response_header(const struct http *http, const char *name);

/* False if it has a control character, with which it could end its header and start another. */
bool http_is_header_value(const char *value);

/* The URL without its user, password, query and fragment, for messages. Caller frees. */
char *http_url_for_display(const char *url);

/* Milliseconds since 1970, or -1. */
int64_t http_parse_date_ms(const char *date);
#endif
