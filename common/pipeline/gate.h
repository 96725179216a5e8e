/* gate.h - which of an agent's tools run freely, which ask first, and which never run. */
#ifndef COMMON_PIPELINE_GATE_H
#define COMMON_PIPELINE_GATE_H
#include "common/protocol/types.h"

enum gate { GATE_ALLOW, GATE_ASK, GATE_DENY };

/* The agent's tool that the action calls, or NULL if it has none. */
const struct tool *action_tool(const struct agent *agent, const struct action *action);
/* True if the action may run at the same time as its neighbours of which this is true too. */
bool action_is_concurrent(const struct agent *agent, const struct action *action);

/* Both functions identify the tool by the action's `tool` and `source`. */
/* With `arguments`, rules such as shell(pytest *) count too. */
enum gate gate_of(const struct agent *agent, const struct action *action);
/* True if running it a second time does no harm. */
bool gate_may_repeat(const struct agent *agent, const struct action *action);

/* An external agent's decision has no model reply behind it, so this makes one for the transcript.
 * The reply borrows from the decision. */
const struct reply *decision_as_reply(const struct decision *decision, struct arena *arena);

/* The words that go before a tool's output, so that a model can tell a failed call from a denied or
 * an interrupted one. */
const char *outcome_opening(enum outcome outcome);
#endif
