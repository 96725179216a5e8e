#include "actors/worker/copies.h"

#include <errno.h>

#include "common/base/clock.h"

#define LINGER_MS 3000

static void destroy(void *data)
{
    struct held_copy *copy = data;
    copy_namespace_close(&copy->namespace);
    g_free(copy);
}

GHashTable *copies_create(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, destroy);
}

struct held_copy *copies_join(GHashTable *copies, const char *name, const char *state_directory)
{
    struct held_copy *copy = g_hash_table_lookup(copies, name);
    if (!copy) {
        struct held_copy made = {0};
        if ((errno = copy_namespace_create(&made.namespace, state_directory)))
            return NULL;
        g_hash_table_insert(copies, g_strdup(name), copy = g_memdup2(&made, sizeof made));
    }
    copy->actors++;
    return copy;
}

void copies_leave(struct held_copy *copy)
{
    if (copy && --copy->actors == 0)
        copy->close_ms = clock_monotonic_ms() + LINGER_MS;
}

int copies_expire(GHashTable *copies)
{
    int wait_ms = -1;
    GHashTableIter at;
    g_hash_table_iter_init(&at, copies);
    for (void *value; g_hash_table_iter_next(&at, NULL, &value);) {
        const struct held_copy *copy = value;
        if (copy->actors)
            continue;
        if (clock_monotonic_ms() >= copy->close_ms)
            g_hash_table_iter_remove(&at);
        else
            wait_ms = clock_until_ms(copy->close_ms, wait_ms < 0 ? LINGER_MS : wait_ms);
    }
    return wait_ms;
}
