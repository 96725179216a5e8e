#include "actors/runtime/child/shared_keys.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "common/base/sha256.h"

/* Beyond this many, the one that was used longest ago gives way. */
#define KEYS_MAX 64
#define DIGEST_BYTES 65
#define LOCK_POLL_MS 10

struct slot {
    struct shared_key key;
    char replaced[SHARED_KEY_BYTES_MAX + 1];
    pthread_mutex_t lock; /* held for as long as the key's command runs */
    char digest[DIGEST_BYTES];
    int64_t used_ms;
};

static struct table {
    pthread_mutex_t lock; /* held briefly, to find a slot and to set or list values */
    _Atomic int64_t version;
    size_t count;
    struct slot slots[KEYS_MAX];
} * table;

static void init_lock(pthread_mutex_t *lock)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

/* At worst a dead holder left half a key, which the provider refuses and the command replaces. */
static bool was_taken(pthread_mutex_t *lock, int status)
{
    return (status == EOWNERDEAD ? pthread_mutex_consistent(lock) : status) == 0;
}

static void lock_table(void)
{
    if (!was_taken(&table->lock, pthread_mutex_lock(&table->lock)))
        g_error("cannot lock the shared keys");
}

static bool try_lock(struct slot *slot)
{
    return was_taken(&slot->lock, pthread_mutex_trylock(&slot->lock));
}

int shared_keys_create(struct error *err)
{
    void *memory =
        mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return error_set(err, "cannot map memory for keys: %s", strerror(errno));
    table = memory;
    init_lock(&table->lock);
    return 0;
}

/* With the table locked. NULL if another process holds the slot. */
static struct slot *take_slot(const char *digest)
{
    struct slot *oldest = table->slots;
    for (struct slot *slot = table->slots; slot < table->slots + table->count; slot++) {
        if (g_str_equal(slot->digest, digest))
            return try_lock(slot) ? slot : NULL;
        if (slot->used_ms < oldest->used_ms)
            oldest = slot;
    }
    if (table->count < KEYS_MAX) {
        oldest = &table->slots[table->count];
        init_lock(&oldest->lock);
        table->count++;
    }
    if (!try_lock(oldest))
        return NULL;
    oldest->key = (struct shared_key){0};
    g_strlcpy(oldest->digest, digest, sizeof oldest->digest);
    return oldest;
}

struct shared_key *shared_key_lock(const char *name, const struct wait_hook *wait_hook,
                                   int64_t deadline_ms)
{
    struct sha256_text digest = sha256_of_text(name);
    for (;;) {
        lock_table();
        struct slot *slot = take_slot(digest.text);
        if (slot)
            slot->used_ms = clock_monotonic_ms();
        pthread_mutex_unlock(&table->lock);
        if (slot)
            return &slot->key;
        int wait_ms = clock_until_ms(deadline_ms, LOCK_POLL_MS);
        if (wait_ms <= 0 || !wait_hook_poll(wait_hook, &wait_ms))
            return NULL;
        poll(&(struct pollfd){wait_hook_fd(wait_hook), POLLIN}, 1, wait_ms);
    }
}

void shared_key_unlock(struct shared_key *key)
{
    pthread_mutex_unlock(&((struct slot *)key)->lock);
}

void shared_key_set(struct shared_key *key, const char *value)
{
    struct slot *slot = (struct slot *)key;
    lock_table();
    g_strlcpy(slot->replaced, key->value, sizeof slot->replaced);
    g_strlcpy(key->value, value, sizeof key->value);
    key->version = ++table->version;
    key->was_accepted = key->was_refused = false;
    pthread_mutex_unlock(&table->lock);
}

int64_t shared_keys_version(void)
{
    return table ? table->version : 0;
}

char **shared_keys_values(void)
{
    lock_table();
    char **values = g_new0(char *, 2 * table->count + 1);
    for (size_t i = 0; i < table->count; i++) {
        values[2 * i] = g_strdup(table->slots[i].key.value);
        values[2 * i + 1] = g_strdup(table->slots[i].replaced);
    }
    pthread_mutex_unlock(&table->lock);
    return values;
}
