/* run.h - one run, as its records have left it. run_apply is the only writer of these structs,
 * apart from the fields marked "not journaled", which start empty after a restart. */
#ifndef BROKER_CORE_RUN_H
#define BROKER_CORE_RUN_H
#include "common/id.h"
#include "common/protocol/record.h"

/* What a set of model calls used. */
struct tally {
    int64_t cost_nanousd;
    int64_t unconfirmed_nanousd;
    int64_t input_tokens, cached_input_tokens, output_tokens;
    int64_t unknown_costs;  /* calls that cost_nanousd cannot speak for */
    int64_t unknown_usages; /* replies that came with no count of tokens */
};

/* One message of the conversation that participants share. */
struct utterance {
    int64_t id;
    const struct utterance *parent;
    int64_t depth; /* 1 for the task */
    const char *text;
    const struct turn *turn; /* that said it; NULL for a person */
};

/* An actor's right to work on a turn. */
struct lease {
    int64_t epoch;
    struct turn *turn;
    const char *actor;
    int64_t pid;
    int64_t last_report;
    bool held;
};

/* A model call that has been reserved, and that its actor has not yet settled. */
struct call {
    int64_t id;
    struct lease *lease;
    const struct model *model;
    struct maybe_int reserved_nanousd;
    struct tally presumed; /* what it was charged when it was given up as lost */
};

/* How far the actions of the latest decision have come. */
struct progress {
    const struct decision *decision;
    size_t results;
    int64_t open_intent; /* the id of an action or command that was begun and has no result */
};

/* The latest trim of one agent's context. */
struct trim {
    int64_t id;
    const struct record_context_trimmed *record;
};

struct turn {
    int64_t id;
    struct activation *activation;
    struct lease *lease; /* the latest */
    struct call *open_call;
    GPtrArray *entries; /* struct entry: what only this participant sees */
    struct progress progress;
    int64_t steps;
    struct tally tally;
    enum finish finish;
    const char *text;
};

/* One place in the flow. Its latest turn has the outcome; earlier ones failed. */
struct activation {
    const char *key;
    struct run *run;
    const struct agent *agent;
    const struct utterance *input;
    struct turn *turn;
    const struct utterance *output; /* once a turn is done */
    bool yielded;
    const char *failure; /* until the run is resumed */
    int deaths;          /* of its actors, in a row with no progress */
    const char *last_death;

    /* Not journaled. */
    GList *queued;       /* its place in its worker's queue */
    struct actor *actor; /* that is starting for it, or holds its lease */
};

/* A client that asked to be answered when the run stops. */
struct waiter {
    struct id peer;
    int64_t request;
    bool brief;
};

struct run {
    struct arena *arena;
    const char *id;
    int64_t number; /* the seq of its first record */
    int64_t run_seq;
    int64_t started_ms, updated_ms;
    const struct record_run_started *submission;
    const struct pipeline *pipeline; /* the submission's, until it is edited */
    int64_t edited_at;               /* a run_seq, or 0 */
    const char *worker;

    enum run_status stopped; /* RUN_NONE while it is active */
    enum pause_reason reason;
    const char *error;
    const struct record_run_stopping *stopping;

    const struct utterance *task, *latest;
    GHashTable *utterances, *leases, *calls; /* by id */
    GHashTable *activations;                 /* by key */
    GHashTable *trims;                       /* by agent's name */
    GHashTable *doubts; /* a set: the digests of actions whose outcome is unknown */
    GPtrArray *turns;
    GArray *outputs; /* struct result_output */
    size_t held_leases;
    struct tally tally;

    /* Not journaled. */
    GArray *waiters; /* struct waiter */
    bool changed;    /* since the index was written */
};

struct run *run_create(const char *id);
void run_destroy(struct run *run);

/* Fails only on a record that does not follow from those before it. */
int run_apply(struct run *run, const struct record *record, struct error *err);

/* Made on first use. An activation with no record says nothing, so this is no change of state. */
struct activation *run_activation(struct run *run, const char *key, const struct agent *agent);

enum run_status run_status(const struct run *run);
/* NULL unless its latest turn has not ended. */
struct turn *activation_open_turn(const struct activation *activation);
/* NULL unless an actor is working on it. */
struct lease *activation_held_lease(const struct activation *activation);
/* True if its command may have run, and may not simply be run again. */
bool activation_is_in_doubt(const struct activation *activation);
/* The first action with no result, or NULL. */
const struct action *turn_next_action(const struct turn *turn);

struct maybe_int tally_cost(const struct tally *tally);

#endif
