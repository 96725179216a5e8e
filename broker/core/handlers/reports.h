/* reports.h - what actors send while they hold a lease.
 *
 * An actor has one report open at a time and repeats it until it is answered. What a report tells
 * is recorded once, since the records carry its id. What it asks is answered from the run's state,
 * so a repeat gets the same answer, even from a restarted broker. */
#ifndef BROKER_CORE_HANDLERS_REPORTS_H
#define BROKER_CORE_HANDLERS_REPORTS_H
#include "broker/core/handlers/handler.h"

handler on_report, on_fetch, on_inspect, on_progress, on_delta;
#endif
