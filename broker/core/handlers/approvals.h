/* approvals.h - a person's answer to a request. Only the first counts. */
#ifndef BROKER_CORE_HANDLERS_APPROVALS_H
#define BROKER_CORE_HANDLERS_APPROVALS_H
#include "broker/core/handlers/handler.h"

handler on_answer;
#endif
