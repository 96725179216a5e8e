/* requests.h - what clients ask of runs. Each request can be repeated without harm. */
#ifndef BROKER_CORE_REQUESTS_H
#define BROKER_CORE_REQUESTS_H
#include "broker/core/state.h"

handler on_submit;
handler on_resume;
handler on_interrupt;
handler on_cancel;
handler on_show;
handler on_recall;
handler on_stop;

/* Gives the result of a stopped run to those who wait for it. */
void requests_answer_waiters(struct core *core, struct run *run);
#endif
