/* toolbox.h - all of one agent's tools, of whatever kind, behind their names. */
#ifndef ACTORS_TOOLS_TOOLBOX_H
#define ACTORS_TOOLS_TOOLBOX_H
#include <jansson.h>

#include "actors/runtime/tool_context.h"
#include "actors/tools/offers.h"
#include "common/protocol/recording.h"

struct toolbox;

/* Starts the agent's MCP servers. It keeps its own copy of all but the tool context's wait hook, so
 * that it can outlast a lease. */
struct toolbox *toolbox_open(const struct agent *agent, const struct tool_context *tool_context,
                             struct texts secret_env, struct error *err);
/* Starts nothing, and has each server's tools from the listing, which it borrows. It can describe
 * and check calls, but must not be asked to run one. */
struct toolbox *toolbox_open_listed(const struct agent *agent, const struct server_listing *listing,
                                    struct error *err);
void toolbox_close(struct toolbox *toolbox);

/* Forgets which files the agent has seen, and names the /tmp of its shell. */
void toolbox_begin_turn(struct toolbox *toolbox, const char *run, int64_t turn);
/* Removes that /tmp. Not for a turn that another actor will go on with. */
void toolbox_end_turn(struct toolbox *toolbox);

bool toolbox_has_servers(const struct toolbox *toolbox);
/* Whether closing it would lose what one of its servers remembers. */
bool toolbox_has_state(const struct toolbox *toolbox);
/* Whether every server that remembers something may serve other runs, and none has left a call
 * unanswered. */
bool toolbox_allows_reuse(const struct toolbox *toolbox);
const struct server_listing *toolbox_listing(const struct toolbox *toolbox);

struct offered toolbox_offered(const struct toolbox *toolbox);

/* Sets the action's source, and its fault if it names no tool or has the wrong arguments. */
void toolbox_validate_action(const struct toolbox *toolbox, struct action *action,
                             struct arena *arena);

/* The arguments, if they are right for the tool. Caller owns them. */
json_t *toolbox_check(const struct toolbox *toolbox, const struct action *action,
                      struct error *err);

/* Runs any tool except those that the broker carries out. Threads may call it at the same time for
 * the actions of which action_is_concurrent is true. */
struct tool_result toolbox_run(struct toolbox *toolbox, const struct tool_context *tool_context,
                               const struct action *action, struct arena *arena);
#endif
