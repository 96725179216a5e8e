/* walk.h - what one walk of a run's flow may do, and what it has found. */
#ifndef BROKER_CORE_FLOW_WALK_H
#define BROKER_CORE_FLOW_WALK_H
#include "broker/core/state/context.h"

/* What keeps a step from being done. These are flags: steps that go on side by side have the union
 * of theirs. */
enum flow_state {
    FLOW_DONE = 0,
    FLOW_BUSY = 1 << 0,             /* a turn has an actor, or waits for one */
    FLOW_AWAITS_ADMISSION = 1 << 1, /* for a budget or a rate limit, with no actor */
    FLOW_AWAITS_PERSON = 1 << 2,    /* for an approval */
    FLOW_AWAITS_JOB = 1 << 3,       /* that is running */
    FLOW_AWAITS_WAKEUP = 1 << 4,    /* or a finished job that has not been announced */
    FLOW_REPEATS = 1 << 5,          /* by `every`, so it will never be done */
    FLOW_IDLE = 1 << 6,    /* for a prompt, for its delegates, or as an item that must not begin */
    FLOW_BLOCKED = 1 << 7, /* until the run is resumed */
    FLOW_FAILED = 1 << 8,
};

/* For the first walk of a fork, which copies finished turns from the run that it was forked from.
 */
struct fork_source {
    const struct run *source;
    const char *from; /* the participant at which the copying stops */
    /* Maps each message of the fork to the source's message that ends the same history. */
    GHashTable *alike;
};

struct walk_context {
    struct core *core;
    struct run *run;
    bool has_worker;
    bool is_ending;                 /* the run is failing, or being cancelled or closed */
    bool may_start;                 /* false while the run is stopping, or has no worker */
    const struct fork_source *fork; /* NULL except on a fork's first walk, which starts no turn */

    /* The steps that have failed or are blocked. `trouble` is of the first that failed, or else of
     * the first that is blocked. */
    size_t troubles;
    enum flow_state trouble_state;
    enum pause_reason reason;
    struct error trouble;
    struct cause cause;
};

/* Notes why a step cannot go on, and returns its state: FLOW_BLOCKED, or with PAUSE_NONE as the
 * reason FLOW_FAILED. The cause may be NULL, and what it points to must outlast the walk. */
enum flow_state walk_note_trouble(struct walk_context *context, enum pause_reason reason,
                                  const char *who, const char *why, const struct cause *cause);

/* Whether the branches beside a failed or blocked one have done all that the run waits for.
 *
 * After a failure they finish, however long that takes. A pause waits only for what it would
 * destroy: an approval or a wakeup is still there when the run is resumed, but a job is not. */
bool walk_others_have_finished(enum flow_state state);
#endif
