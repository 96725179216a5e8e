#include "broker/server/subscriptions.h"

#include <string.h>

struct subscriptions {
    GHashTable *prefixes;
    guint by_length[TOPIC_BYTES_MAX]; /* so that a topic is looked up only at lengths in use */
    int64_t count;                    /* with those that no topic could match */
};

struct subscriptions *subscriptions_create(void)
{
    struct subscriptions *subscriptions = g_new0(struct subscriptions, 1);
    subscriptions->prefixes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return subscriptions;
}

void subscriptions_destroy(struct subscriptions *subscriptions)
{
    if (!subscriptions)
        return;
    g_hash_table_unref(subscriptions->prefixes);
    g_free(subscriptions);
}

const char *subscriptions_apply(struct subscriptions *subscriptions, struct bytes message)
{
    const char *bytes = message.data;
    if (!message.size || (bytes[0] != 0 && bytes[0] != 1))
        return NULL;
    bool begins = bytes[0];
    size_t length = message.size - 1;
    subscriptions->count += begins ? 1 : -1;
    if (length >= TOPIC_BYTES_MAX || memchr(bytes + 1, '\0', length))
        return NULL;
    g_autofree char *prefix = g_strndup(bytes + 1, length);
    if (!begins) {
        subscriptions->by_length[length] -= g_hash_table_remove(subscriptions->prefixes, prefix);
        return NULL;
    }
    subscriptions->by_length[length] += g_hash_table_add(subscriptions->prefixes, prefix);
    return g_steal_pointer(&prefix);
}

bool subscriptions_exist(const struct subscriptions *subscriptions)
{
    return subscriptions->count > 0;
}

bool subscriptions_match(const struct subscriptions *subscriptions, const char *topic,
                         const char *except)
{
    char prefix[TOPIC_BYTES_MAX] = "";
    for (size_t length = 0; subscriptions->count && length < TOPIC_BYTES_MAX; length++) {
        if (subscriptions->by_length[length] && g_strcmp0(prefix, except) != 0 &&
            g_hash_table_contains(subscriptions->prefixes, prefix))
            return true;
        if (!(prefix[length] = topic[length]))
            break;
    }
    return false;
}
