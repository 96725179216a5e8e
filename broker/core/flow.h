/* flow.h - the interpreter of a pipeline's tree of steps. Each walk starts at the root, and learns
 * from the run's state how far every step has come.
 *
 * A place in the flow is named by its path: "/i" for child i, and "#n" for round or item n. */
#ifndef BROKER_CORE_FLOW_H
#define BROKER_CORE_FLOW_H
#include "broker/core/state.h"

/* What keeps a step from being done. These are flags: steps that go on side by side have the
 * union of theirs. */
enum flow_state {
    FLOW_DONE = 0,
    FLOW_BUSY = 1 << 0,          /* a turn has an actor, or waits for one */
    FLOW_IN_LINE = 1 << 1,       /* for a budget or a rate limit, with no actor */
    FLOW_AWAITS_PERSON = 1 << 2, /* for an approval */
    FLOW_AWAITS_JOB = 1 << 3,    /* that is running */
    FLOW_AWAITS_WAKEUP = 1 << 4, /* or a finished job that has not been announced */
    FLOW_REPEATS = 1 << 5,       /* by `every`, so it will never be done */
    FLOW_IDLE = 1 << 6,    /* a conversation between prompts, or an item that must not begin */
    FLOW_BLOCKED = 1 << 7, /* until the run is resumed */
    FLOW_FAILED = 1 << 8,
};

struct forking {
    const struct run *source;
    const char *from;  /* the participant at which the keeping stops */
    GHashTable *alike; /* messages of the fork, each with the source's that ends the same history */
};

/* One walk of a run's flow. */
struct survey {
    struct core *core;
    struct run *run;
    bool has_worker;
    bool is_ending;             /* for good */
    bool may_start;             /* false while the run is stopping, or has no worker */
    const struct forking *fork; /* for a fork's first walk, which only keeps what it can */

    size_t troubles;
    enum flow_state trouble_state; /* the worst that the walk has met, and the first of that kind */
    enum pause_reason reason;
    struct error trouble;
};

enum flow_state flow_walk(struct survey *survey);

/* Notes why a step cannot go on: with no reason, as a failure. Returns the step's state. */
enum flow_state survey_note(struct survey *survey, enum pause_reason reason, const char *who,
                            const char *cause);
#endif
