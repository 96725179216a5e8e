/* confine.h - runs a command in the workspace, under bubblewrap unless told otherwise.
 * docs/sandbox.md says what a confined command can reach. */
#ifndef ACTORS_TOOLS_SANDBOX_CONFINE_H
#define ACTORS_TOOLS_SANDBOX_CONFINE_H
#include "actors/runtime/child/child.h"
#include "actors/runtime/tool_context.h"

/* Runs argv in the workspace: as the user when sandbox is NULL or off. `env` is further names to
 * pass on, beside sandbox->env. A sandbox that cannot be set up gives CHILD_NOT_STARTED with the
 * cause and the remedy; no command can give that of itself. A confined command that a signal
 * kills exits with 128 and its number, as in a shell. */
struct child_result confined_run(const struct tool_context *tool_context,
                                 const struct sandbox *sandbox, struct texts argv, struct texts env,
                                 struct bytes input, const struct child_limits *limits);

/* The same, for a child that lives long. */
struct confinement;

/* Fills spec, which is good until confinement_end and borrows from the arguments. Start one child
 * with it. NULL on failure. */
struct confinement *confinement_begin(const struct tool_context *tool_context,
                                      const struct sandbox *sandbox, struct texts argv,
                                      struct texts env, struct child_spec *spec, struct error *err);
/* After child_stop: makes the result CHILD_NOT_STARTED if it was the sandbox that failed. The
 * cause is taken from the result's captures. */
void confinement_explain(const struct confinement *confinement, struct child_result *result);
/* Once the child has stopped. Accepts NULL. */
void confinement_end(struct confinement *confinement);
#endif
