/* reports.h - what actors send while they hold a lease. */
#ifndef BROKER_CORE_REPORTS_H
#define BROKER_CORE_REPORTS_H
#include "broker/core/state.h"

handler on_report;
handler on_fetch;
handler on_inspect;
handler on_progress;
handler on_delta;
#endif
