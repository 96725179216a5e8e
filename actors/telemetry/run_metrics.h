/* run_metrics.h - counts journal records, and renders the counts in Prometheus's text format. No
 * I/O, and bounded memory. */
#ifndef ACTORS_TELEMETRY_RUN_METRICS_H
#define ACTORS_TELEMETRY_RUN_METRICS_H
#include "actors/telemetry/traces.h"
#include "common/protocol/message.h"
#include "common/protocol/record.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

typedef struct metrics Metrics;

/* The current state, which cannot be worked out from the records seen so far. */
struct metrics_snapshot {
    const struct msg_state *state; /* NULL while the broker is away: only counters are given */
    struct budget_row_list budgets;
    int64_t runs[RUN_CANCELLED + 1]; /* how many have each status */
    struct traces_counts traces;
};

struct metrics *metrics_create(void);
void metrics_destroy(struct metrics *metrics);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Metrics, metrics_destroy)

/* Give it each record once and in order, from any point in the journal. */
void metrics_feed(struct metrics *metrics, const struct record *record);

/* Appends the page to out. */
void metrics_render(const struct metrics *metrics, const struct metrics_snapshot *snapshot,
                    GString *out);
#endif
