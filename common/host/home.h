/* home.h - the state directory, and the locks in it that tell who on this machine is alive.
 *
 * ZeroMQ gives no notice of a peer's death, but the kernel drops a dead process's locks. So the
 * broker holds one byte of the file "locks", and each client and private worker the byte that its
 * id names. A lock lasts while any process has the descriptor, so a worker, which passes it to its
 * actors and their guardians, is absent only once nothing that it started can still act. */
#ifndef COMMON_HOST_HOME_H
#define COMMON_HOST_HOME_H
#include <stdbool.h>

#include "common/base/error.h"

#define HOME_JOURNAL "journal.db"
#define HOME_CHAT_HISTORY "chat_history"
/* Holds the URL of the journal, when that is not HOME_JOURNAL. */
#define HOME_STORE "store"
#define HOME_LOG "troupe.log"
#define HOME_BROKER_SOCKET "broker.sock"
#define HOME_EVENTS_SOCKET "events.sock"

typedef struct home {
    char *path; /* absolute */
    int directory_fd;
    int locks_fd; /* holds no lock, and is used only to test for the locks of others */
} Home;

/* TROUPE_HOME, or the default; absolute. Caller frees. */
char *home_path(void);

/* Makes the directory if need be. With a NULL path it is home_path. */
struct home *home_open(const char *path, struct error *err);
void home_close(struct home *home);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Home, home_close)

/* Fails if the directory, or its lock file, has been deleted or moved since it was opened. */
int home_check(const struct home *home, struct error *err);

/* The ZeroMQ endpoint of a socket in the state directory. It works however long the path is, but
 * only in this process. Caller frees. */
char *home_endpoint(const struct home *home, const char *socket_name);

/* The same, for another process of this user. If the path is too long for a socket's address, it
 * goes through a link in /tmp. Caller frees. */
char *home_public_endpoint(const struct home *home, const char *socket_name, struct error *err);

/* Opens the log for appending. -1 on failure. */
int home_open_log(const struct home *home, struct error *err);

/* Each returns a descriptor that holds the lock, or -1. errno is EAGAIN if another process holds
 * it. */
int home_lock_broker(const struct home *home, struct error *err);
int home_lock_peer(const struct home *home, const char *id, struct error *err);

bool home_has_broker(const struct home *home);
bool home_has_peer(const struct home *home, const char *id);
bool home_has_any_peer(const struct home *home);
#endif
