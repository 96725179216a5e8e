/* waiters.h - giving clients a run's result, now or when it comes to rest. */
#ifndef BROKER_CORE_WAITERS_H
#define BROKER_CORE_WAITERS_H
#include "broker/core/state.h"

handler on_show;

/* Answers those whose wait is over. */
void waiters_answer(struct core *core, struct run *run);
#endif
