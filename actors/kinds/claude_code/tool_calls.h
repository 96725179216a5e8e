/* tool_calls.h - Claude Code's tool calls in one turn. It passes each request for permission to the
 * broker, and journals one result for each call. */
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

/* Answers the requests for permission in order. Returns true if one is waiting for a person, and
 * lowers *wait_ms to when this should be called again. */
bool tool_calls_answer(struct tool_calls *calls, int *wait_ms);
#endif
