/* lines.h - who gets the next free slot, and on which worker.
 *
 * Activations that came from one client and need the same of a worker share a line. The lines are
 * served in turn, so a large batch gets no more of a busy fleet than one conversation asks for,
 * and one that no worker can take holds up no other. */
#ifndef BROKER_CORE_LINES_H
#define BROKER_CORE_LINES_H
#include "broker/core/workers.h"

struct line;

void line_destroy(struct line *line);

void lines_join(struct core *core, struct activation *activation);
void lines_leave(struct core *core, struct activation *activation);

/* Calls `place` for each activation that a worker has room for. False from it ends the serving;
 * otherwise the activation leaves its line. */
void lines_serve(struct core *core, bool (*place)(struct core *core, struct worker *worker,
                                                  struct activation *activation));
#endif
