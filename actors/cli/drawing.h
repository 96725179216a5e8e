/* drawing.h - a flow in words and as a Mermaid diagram. */
#ifndef ACTORS_CLI_DRAWING_H
#define ACTORS_CLI_DRAWING_H
#include "common/protocol/types.h"

/* "repeat until critic.approved is true, at most 5 times". In the arena. */
const char *drawing_caption(const struct step *step, struct arena *arena);
/* For a delegate or a handoff: the words that come before its target's name. */
const char *drawing_relation(const struct tool *tool);

void drawing_print_mermaid(const struct pipeline *pipeline);
#endif
