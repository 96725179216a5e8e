/* standby.h - waiting for a journal that another broker has, or whose database is away. */
#ifndef BROKER_SERVER_STANDBY_H
#define BROKER_SERVER_STANDBY_H
#include "broker/store/store.h"
#include "common/host/home.h"

/* Returns the store once it is ours. Meanwhile, commands on this host are told why they cannot be
 * served. NULL on failure, or with an empty error once signal_fd is readable. */
struct store *standby_open_store(const struct home *home, const char *location, int signal_fd,
                                 enum store_fault *fault, struct error *err);
#endif
