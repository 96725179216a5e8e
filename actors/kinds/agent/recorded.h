/* recorded.h - in a replay, the answers that stand in for an agent's model and tools. Each function
 * needs lease->recorded. */
#ifndef ACTORS_KINDS_AGENT_RECORDED_H
#define ACTORS_KINDS_AGENT_RECORDED_H
#include "actors/model/attempt.h"
#include "actors/runtime/lease.h"

/* Asks for the terms that the next recorded call had. Fails if there is no such call to make. */
int recorded_prepare_call(const struct lease *lease, struct reservation *reservation,
                          struct error *err);
/* Takes the answer to that call. */
struct attempt recorded_attempt(struct lease *lease);

/* The result of one of the latest decision's actions. */
struct action_result recorded_result(const struct lease *lease, const struct action *action);
/* The same for several, numbered from 1 as they are listed. */
struct numbered_result_list recorded_results(const struct lease *lease, struct action_list actions);

/* True if none of the latest decision's actions ran, as when a person rejects a plan. The broker
 * must then not be asked about them, since it would start the delegates among them. */
bool recorded_step_was_denied(const struct lease *lease);
#endif
