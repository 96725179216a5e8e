/* workers.h - what workers send, and what actors send before they have a lease. */
#ifndef BROKER_CORE_HANDLERS_WORKERS_H
#define BROKER_CORE_HANDLERS_WORKERS_H
#include "broker/core/handlers/handler.h"

handler on_heartbeat, on_withdraw, on_farewell, on_exited, on_hello;
#endif
