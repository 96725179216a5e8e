/* interpreter.h - walks a pipeline's tree of steps. Each walk starts at the root, reads from the
 * run's state how far every step has come, and does what is next. Walking again changes nothing.
 *
 * A node is one step in one round or item. It is named by its path from the root: "/i" for child i,
 * and "#n" for round or item n. So "/1#3/0" is the body of the second step, in its third round. */
#ifndef BROKER_CORE_FLOW_INTERPRETER_H
#define BROKER_CORE_FLOW_INTERPRETER_H
#include "broker/core/flow/walk.h"

enum flow_state interpreter_walk(struct walk_context *context);
/* Walks the flow of a participant that is a pipeline, for its open turn. Once that is done, its
 * final outputs are appended to `output`. */
enum flow_state interpreter_walk_inner(struct walk_context *context, const struct turn *turn,
                                       GString *output);

/* The first walk of a new fork, which copies the turns that it can keep from its source. */
void interpreter_begin_fork(struct core *core, struct run *run, const struct run *source,
                            const char *from);
#endif
