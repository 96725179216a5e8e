/* prune.h - deleting old runs from the journal, with whatever only they needed. */
#ifndef BROKER_CORE_HANDLERS_PRUNE_H
#define BROKER_CORE_HANDLERS_PRUNE_H
#include "broker/core/handlers/handler.h"

handler on_prune;
#endif
