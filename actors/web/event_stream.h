/* event_stream.h - a response that is a series of JSON values: server-sent events over HTTP, and
 * lines on standard output for an exchange with no connection. */
#ifndef ACTORS_WEB_EVENT_STREAM_H
#define ACTORS_WEB_EVENT_STREAM_H
#include "actors/web/exchange.h"

/* Responds with 200. The exchange must be held, and it owns the stream. */
void event_stream_open(struct exchange *exchange);
void event_stream_destroy(struct event_stream *stream);

/* Text in the format of server-sent events, such as a field that goes before the next value. */
void event_stream_printf(struct event_stream *stream, const char *format, ...) G_GNUC_PRINTF(2, 3);
void event_stream_send(struct event_stream *stream, const json_t *value);
/* False while the reader is far behind. */
bool event_stream_has_room(const struct event_stream *stream);

/* The stream ends once the reader has had what was sent. Whatever is sent later is dropped. */
void event_stream_finish(struct event_stream *stream);
/* Ends it now, and drops what the reader has not had. */
void event_stream_cut(struct event_stream *stream);
/* Call it about once a second. */
void event_stream_ping(struct event_stream *stream);
#endif
