/* address.h - where a fleet's broker listens: tcp://HOST:PORT, with its events on the next port. */
#ifndef COMMON_TRANSPORT_ADDRESS_H
#define COMMON_TRANSPORT_ADDRESS_H
#include <stdbool.h>

#include "common/base/error.h"

/* Checks the address, and gives the endpoint of its requests or of its events. Caller frees. */
char *address_endpoint(const char *address, bool for_events, struct error *err);
#endif
