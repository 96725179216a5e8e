/* call_inputs.h - tells a client what one model call's request was built from. */
#ifndef BROKER_CORE_HANDLERS_CALL_INPUTS_H
#define BROKER_CORE_HANDLERS_CALL_INPUTS_H
#include "broker/core/handlers/handler.h"

handler on_show_call;
#endif
