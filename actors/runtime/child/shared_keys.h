/* shared_keys.h - the keys that commands have printed, shared by all of a worker's actors.
 *
 * They are in anonymous memory that the spawner maps and its forks inherit. So they are never in a
 * file, and a program that an actor starts loses the mapping at exec. */
#ifndef ACTORS_RUNTIME_CHILD_SHARED_KEYS_H
#define ACTORS_RUNTIME_CHILD_SHARED_KEYS_H
#include "common/base/error.h"
#include "common/base/limits.h"
#include "common/base/wait_hook.h"

#define SHARED_KEY_BYTES_MAX (16 * KIB)

/* Only the holder of its lock may read or change it. Times are monotonic. */
struct shared_key {
    char value[SHARED_KEY_BYTES_MAX + 1]; /* "" until there is one; see shared_key_set */
    int64_t version;                      /* changes with each shared_key_set, and is 0 before */
    bool was_accepted, was_refused;
    int64_t next_run_ms;  /* its command is not run again before then */
    struct error failure; /* of the command's last run, or "" */
};

/* Once, before forking. */
int shared_keys_create(struct error *err);

/* The key of that name, locked; a new one is all zero. NULL if the hook or the deadline ended the
 * wait. A process that dies gives up its lock. */
struct shared_key *shared_key_lock(const char *name, const struct wait_hook *wait_hook,
                                   int64_t deadline_ms);
void shared_key_unlock(struct shared_key *key);
void shared_key_set(struct shared_key *key, const char *value);

/* For redaction. The version changes whenever a key is set, and is 0 in a process with none. */
int64_t shared_keys_version(void);
/* Each key, and the one that it replaced. Free them with g_strfreev. */
char **shared_keys_values(void);
#endif
