/* exporter.h - a bounded queue of encoded spans, and the thread that posts them to a collector. */
#ifndef ACTORS_TELEMETRY_EXPORTER_H
#define ACTORS_TELEMETRY_EXPORTER_H
#include "actors/net/http.h"
#include "actors/telemetry/traces.h"

struct exporter_settings {
    const char *url;
    struct http_header_list headers;
    struct bytes resource_attributes;
    int64_t timeout_ms; /* for one request */
    int64_t delay_ms;   /* the longest that a span waits for a batch to fill */
};

struct exporter;

/* Borrows what the settings point to. */
struct exporter *exporter_create(const struct exporter_settings *settings, struct error *err);
/* Makes a last, short attempt at what is queued. */
void exporter_destroy(struct exporter *exporter);

/* Copies the span. To make room, the oldest are dropped. */
void exporter_add(struct exporter *exporter, struct bytes span);
struct traces_counts exporter_count(struct exporter *exporter);
#endif
