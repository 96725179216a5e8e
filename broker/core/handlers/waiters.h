/* waiters.h - giving a client a run's result, now or when the run comes to rest. */
#ifndef BROKER_CORE_HANDLERS_WAITERS_H
#define BROKER_CORE_HANDLERS_WAITERS_H
#include "broker/core/handlers/handler.h"

handler on_show;

/* Answers the run's waiters whose wait is over. */
void waiters_answer(struct core *core, struct run *run);
/* Answers every waiter `broken`. */
void waiters_refuse_all(struct core *core, const char *error);
#endif
