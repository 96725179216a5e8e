/* queries.h - requests that are answered without loading any run: from the journal's index, in
 * pages, or about the broker itself. */
#ifndef BROKER_CORE_HANDLERS_QUERIES_H
#define BROKER_CORE_HANDLERS_QUERIES_H
#include "broker/core/handlers/handler.h"

handler on_list, on_history, on_approvals, on_status, on_ping, on_key_list, on_key_change;
#endif
