/* gate.h - which of an agent's tools run freely, which ask first, and which never run. */
#ifndef COMMON_PIPELINE_GATE_H
#define COMMON_PIPELINE_GATE_H
#include "common/protocol/types.h"

enum gate { GATE_ALLOW, GATE_ASK, GATE_DENY };

/* Both go by the action's `tool` and `source`. */
/* With `arguments`, rules such as shell(pytest *) count too. */
enum gate gate_of(const struct agent *agent, const struct action *action);
/* True if running it a second time does no harm. */
bool gate_may_repeat(const struct agent *agent, const struct action *action);

/* What stands in an external agent's transcript for one of its decisions. It borrows from that. */
const struct reply *decision_as_reply(const struct decision *decision, struct arena *arena);

/* How a result begins. The three ways of not succeeding must read differently to a model. */
const char *outcome_opening(enum outcome outcome);
#endif
