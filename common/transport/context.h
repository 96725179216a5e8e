/* context.h - sets czmq up so that it leaves the process alone, and starts ZeroMQ's threads. */
#ifndef COMMON_TRANSPORT_CONTEXT_H
#define COMMON_TRANSPORT_CONTEXT_H
#include "common/base/error.h"

/* Does nothing the second time. The threads last until the process exits.
 *
 * Opening a socket calls this. A program that also starts child processes should call it first, so
 * that they cannot use up the process limit between its check and its use. */
int transport_start(struct error *err);

/* For a process that forks actors. It does the set-up that each would repeat, with no thread and no
 * socket. The children then skip the check on limits, and their parent reports an abort. */
void transport_preload(void);

/* libzmq and czmq abort when they cannot have a descriptor, so ask before calling them. */
int transport_check_descriptors(int count, struct error *err);
#endif
