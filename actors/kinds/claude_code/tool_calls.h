/* tool_calls.h - Claude Code's calls in one turn: takes its requests to the broker's gates, and
 * journals one result for each call. */
#ifndef ACTORS_KINDS_CLAUDE_CODE_TOOL_CALLS_H
#define ACTORS_KINDS_CLAUDE_CODE_TOOL_CALLS_H
#include "actors/kinds/claude_code/duplex.h"
#include "actors/kinds/claude_code/json_lines.h"
#include "actors/runtime/lease.h"

struct tool_calls;

struct tool_calls *tool_calls_create(struct lease *lease, struct duplex *duplex);
/* Gives a result to each call that has none, and frees. The child may have gone. */
void tool_calls_end(struct tool_calls *calls);

/* Takes any line, and ignores those that are not about calls. */
void tool_calls_on_line(struct tool_calls *calls, const struct line *line);

/* Answers requests in order, until one has to wait for a person. Then it is true, and *wait_ms is
 * at most the time until it should be called again. */
bool tool_calls_answer(struct tool_calls *calls, int *wait_ms);
#endif
