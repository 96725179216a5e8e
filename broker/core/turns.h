/* turns.h - what one participant does next: take a turn, wait, sleep, or pass its reply on. */
#ifndef BROKER_CORE_TURNS_H
#define BROKER_CORE_TURNS_H
#include "broker/core/flow.h"
#include "broker/core/state.h"

/* One walk of a run's flow. */
struct survey {
    struct core *core;
    struct run *run;
    bool has_worker;
    bool is_ending;           /* for good */
    bool may_start;           /* false while the run is stopping, or has no worker */
    enum pause_reason reason; /* these two for FLOW_BLOCKED; the second for FLOW_FAILED too */
    struct error trouble;
};

/* A flow_visitor, whose context is a survey. */
enum flow_state turns_visit(void *context, const char *key, const struct step *step,
                            const struct utterance **conversation);

/* Ends the open turn, and closes all that it has open. `report` is the actor's, or 0. */
void turns_finish(struct core *core, struct turn *turn, int64_t report,
                  struct record_turn_finished end);
#endif
