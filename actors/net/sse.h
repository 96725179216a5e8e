/* sse.h - splits a stream of server-sent events, wherever its reads are cut. No I/O. */
#ifndef ACTORS_NET_SSE_H
#define ACTORS_NET_SSE_H
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Valid until the handler returns. The strings end in NUL, and are not checked as UTF-8. */
struct sse_event {
    const char *name; /* "" if it has none; "error" for a field of that name */
    const char *id;   /* the last that the stream gave, or "" */
    char *data;       /* the handler may change it */
    size_t size;
};

typedef struct sse Sse;
typedef void sse_handler(void *context, const struct sse_event *event);

struct sse *sse_create(size_t event_bytes_max, sse_handler *on_event, void *context);
void sse_destroy(struct sse *sse);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sse, sse_destroy)

/* False from the moment that a line or an event passes the limit. */
bool sse_feed(struct sse *sse, const char *bytes, size_t size);

/* Delivers a last event that has no blank line after it. Its data may have been cut. */
void sse_finish(struct sse *sse);

/* Where to resume: the id as of the last whole event, with or without data. NULL if the stream has
 * given none, and "" if it has withdrawn it. */
const char *sse_last_id(const struct sse *sse);
/* How long the stream asked a client to wait before reconnecting, or -1. */
int64_t sse_retry_ms(const struct sse *sse);
#endif
