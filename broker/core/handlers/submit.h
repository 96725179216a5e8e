/* submit.h - starting a run: a task, a conversation, a fork, or a row of a named batch, which may
 * take up the run that the same row had earlier. */
#ifndef BROKER_CORE_HANDLERS_SUBMIT_H
#define BROKER_CORE_HANDLERS_SUBMIT_H
#include "broker/core/handlers/handler.h"

handler on_submit;
/* Fails as on_submit would for a new run, but starts nothing. */
handler submit_rehearse;
#endif
