/* otlp.h - spans in OTLP's protobuf encoding, with the GenAI conventions. No I/O. */
#ifndef ACTORS_TELEMETRY_OTLP_H
#define ACTORS_TELEMETRY_OTLP_H
#include "actors/telemetry/spans.h"

/* Of each text that a person, a model or a tool wrote. */
#define OTLP_CONTENT_BYTES_MAX 8192

/* Each of these appends one item of a list, so their outputs can be joined. */
void otlp_add_resource_attribute(GString *attributes, const char *key, const char *value);
void otlp_add_span(GString *spans, const struct span *span, bool with_content);

/* The body of a request. Caller frees. */
GString *otlp_request(struct bytes resource_attributes, struct bytes spans);
/* How many spans the body of a successful response says were rejected. */
int64_t otlp_rejected(struct bytes response);
#endif
