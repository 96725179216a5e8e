/* describe.h - runs, sums and times in words. All text is put in the arena. */
#ifndef ACTORS_CLI_DESCRIBE_H
#define ACTORS_CLI_DESCRIBE_H
#include "actors/cli/options.h"
#include "common/protocol/message.h"
#include "common/protocol/record.h"

/* What one or more runs used. Start it zeroed. */
struct spending {
    int64_t input_tokens, cached_input_tokens, output_tokens;
    int64_t cost_nanousd, unconfirmed_nanousd;
    bool cost_unknown, tokens_unknown;
};

void spending_add_turn(struct spending *spending, const struct result_turn *turn);
void spending_add_call(struct spending *spending, const struct record_model_call *call);
void spending_add(struct spending *spending, const struct result *result);

/* "410 tokens in, 58 out · $0.0021" */
const char *describe_spending(const struct spending *spending, struct arena *arena);
const char *describe_cost(struct maybe_real cost_usd, struct arena *arena);
const char *describe_duration(int64_t duration_ms, struct arena *arena);
/* "paused (interrupted)" */
const char *describe_status(enum run_status status, enum pause_reason reason, struct arena *arena);

/* Why a run, or a conversation's latest turn, is not done and what to do about it, on one line;
 * NULL if it is done or under way. */
const char *describe_trouble(const struct msg_result *page, struct arena *arena);

enum exit_status exit_status_of(const struct msg_result *page);
/* For several runs: a failure outranks a budget, and that a wait for approval. */
int exit_status_join(int a, int b);
#endif
