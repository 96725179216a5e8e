/* run_output.h - for protocols in which a request has one answer: waits for a run's output. */
#ifndef ACTORS_WEB_ADAPTERS_RUN_OUTPUT_H
#define ACTORS_WEB_ADAPTERS_RUN_OUTPUT_H
#include "actors/web/exchange.h"

/* The exchange's `state` must start with this. */
struct awaited {
    const char *run;
    /* `text` is every output of the run, with a blank line between them. */
    void (*on_done)(struct exchange *exchange, const struct result *result, const char *text);
    bool has_resumed;
};

/* Waits through approvals and sleeps. If the run stops without being done, the exchange fails with
 * 402 for a budget, 502 for a failure, and otherwise 409. The exchange must be held. */
void run_output_await(struct exchange *exchange);
#endif
