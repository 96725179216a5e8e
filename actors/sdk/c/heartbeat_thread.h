/* heartbeat_thread.h - a thread that keeps a lease alive while the thread that holds it runs the
 * user's code. Only one of the two uses the lease and its socket at any time. */
#ifndef ACTORS_SDK_C_HEARTBEAT_THREAD_H
#define ACTORS_SDK_C_HEARTBEAT_THREAD_H
#include "common/base/error.h"
#include "common/base/wait_hook.h"

struct heartbeat_thread;

/* The caller has the lease, and must have it again to destroy the heartbeat thread. Borrows the
 * wait hook. */
struct heartbeat_thread *heartbeat_thread_create(const struct wait_hook *wait_hook,
                                                 struct error *err);
void heartbeat_thread_destroy(struct heartbeat_thread *heartbeat_thread);

void heartbeat_thread_hand_over(struct heartbeat_thread *heartbeat_thread);
void heartbeat_thread_take_back(struct heartbeat_thread *heartbeat_thread);
#endif
