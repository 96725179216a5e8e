/* accept_override.h - keeps too many connections from aborting the broker.
 *
 * libzmq 4.3 asserts when accepting on an ipc socket fails with EMFILE (ipc_listener.cpp). It has
 * no limit on connections, and no hook that runs before it accepts one. So this module defines
 * accept4, and the dynamic linker gives libzmq that in place of libc's. Near the limit it closes
 * the new connection and reports ECONNABORTED, which libzmq tolerates; the peer then reconnects.
 *
 * Only troupe-broker links it, and nothing else in that program accepts connections. It can be
 * deleted once libzmq tolerates EMFILE on ipc, as it does on TCP. */
#ifndef BROKER_SERVER_ACCEPT_OVERRIDE_H
#define BROKER_SERVER_ACCEPT_OVERRIDE_H
#include <sys/resource.h>

/* The limit on open files. Set it before any socket is bound. */
void accept_override_set_limit(rlim_t limit);
#endif
