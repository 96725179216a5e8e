/* traces.h - records as OpenTelemetry traces, sent by OTLP/HTTP. A thread of its own does the
 * sending, so there is nothing to poll, and only traces_destroy waits for the collector. */
#ifndef ACTORS_TELEMETRY_TRACES_H
#define ACTORS_TELEMETRY_TRACES_H
#include "common/protocol/record.h"

typedef struct traces Traces;

/* Counts of spans. */
struct traces_counts {
    int64_t sent, queued;
    int64_t overflowed; /* dropped because the queue was full */
    int64_t rejected;   /* dropped because the collector would not have them */
    int64_t forgotten;  /* dropped before they ended, because too many were open */
};

/* Reads the OTEL_ variables, and is NULL only if one is wrong. If they name no endpoint, the result
 * does nothing and has no thread. */
struct traces *traces_create(struct error *err);
/* Takes up to two seconds to send what is queued. */
void traces_destroy(struct traces *traces);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Traces, traces_destroy)

bool traces_are_on(const struct traces *traces);

/* Give it each record once and in order, from any point in the journal. */
void traces_feed(struct traces *traces, const struct record *record);
/* For the records of an unfinished run from before that point, in order and before the run's first
 * traces_feed. Nothing is sent, but the spans that are still open get their true starts. */
void traces_recall(struct traces *traces, const struct record *record);

struct traces_counts traces_count(struct traces *traces);
#endif
