/* loop_guard.h - notices when the steps of one turn go round in circles. No I/O.
 *
 * It counts three kinds of repeat, each of one step or of a cycle of up to 32: the same calls with
 * the same results, calls of the same category that return nothing new, and the same substantial
 * results. A call that waits, or whose result has changed since it was last made, is progress and
 * starts every count again. */
#ifndef ACTORS_KINDS_AGENT_GUARD_LOOP_GUARD_H
#define ACTORS_KINDS_AGENT_GUARD_LOOP_GUARD_H
#include <stdbool.h>
#include <stddef.h>

#define LOOP_CYCLE_STEPS_MAX 32
#define LOOP_WARN_REPEATS 3
#define LOOP_STOP_REPEATS 6

struct observation {
    const char *signature;
    const char *category; /* or NULL */
    const char *output;
};

enum loop_verdict { LOOP_FINE, LOOP_WARN, LOOP_STOP };

struct loop_guard;

/* Its size is bounded, and it keeps no pointer that it is given. */
struct loop_guard *loop_guard_create(void);
void loop_guard_destroy(struct loop_guard *guard);

/* One step, after its actions ran. Steps with no actions repeat each other. */
enum loop_verdict loop_guard_observe(struct loop_guard *guard, const struct observation *actions,
                                     size_t count);

/* A far cheaper look at a step, for a guard that is given its steps in no other way. False if the
 * step is like none of the LOOP_CYCLE_STEPS_MAX before it, so that it cannot be part of a loop. */
bool loop_guard_skim(struct loop_guard *guard, const struct observation *actions, size_t count);

/* What repeated and how often, for the model; empty after LOOP_FINE. Lasts until the next step. */
const char *loop_guard_explain(const struct loop_guard *guard);
#endif
