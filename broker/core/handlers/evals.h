/* evals.h - the scores of evals. A client works them out, and the broker keeps them for others. */
#ifndef BROKER_CORE_HANDLERS_EVALS_H
#define BROKER_CORE_HANDLERS_EVALS_H
#include "broker/core/handlers/handler.h"

handler on_scores_set, on_scores_show;
#endif
