/* schedules.h - pipelines that the broker starts at set times.
 *
 * A tick's run and the schedule's next due time are written in one commit, so that no restart can
 * repeat a tick or lose one. A schedule fires only while a client serves it, which gives its runs a
 * worker, and means that stopping that client stops the spending. */
#ifndef BROKER_CORE_HANDLERS_SCHEDULES_H
#define BROKER_CORE_HANDLERS_SCHEDULES_H
#include "broker/core/handlers/handler.h"

handler on_schedule_set, on_schedule_serve, on_schedule_remove, on_schedule_list;

/* For each schedule that timers_tick has queued, starts a run or skips the tick. */
void schedules_fire_due(struct core *core);
#endif
