/* stop_rule.h - decides, from the typed causes of results, that further rows would fail alike. */
#ifndef ACTORS_BATCH_STOP_RULE_H
#define ACTORS_BATCH_STOP_RULE_H
#include "common/protocol/types.h"

/* Start it zeroed. */
struct stop_rule {
    enum cause_kind cause;
    size_t streak; /* of results in a row with that cause */
    bool has_seen_done;
};

/* Takes each result as it comes. True if no more rows should be started. */
bool stop_rule_observe(struct stop_rule *rule, const struct result *result);

/* The cause lies with a provider or a budget, and says nothing about the pipeline's answers. */
bool cause_is_circumstance(const struct cause *cause);
#endif
