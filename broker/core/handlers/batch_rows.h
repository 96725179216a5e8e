/* batch_rows.h - the runs that a batch's rows had earlier, which are found by their keys. */
#ifndef BROKER_CORE_HANDLERS_BATCH_ROWS_H
#define BROKER_CORE_HANDLERS_BATCH_ROWS_H
#include "broker/core/handlers/handler.h"

handler on_find;

/* The run has stopped with answers that this version of its pipeline would not have asked for. */
bool batch_row_is_stale(const struct run *run, const struct pipeline *pipeline);
#endif
