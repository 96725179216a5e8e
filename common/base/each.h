/* each.h - loops over GLib's containers. `break` and `continue` work as in any loop. */
#ifndef COMMON_BASE_EACH_H
#define COMMON_BASE_EACH_H
#include <glib.h>

/* Sets `type *value` to each pointer of a GPtrArray. */
#define EACH_IN(type, value, array)                                                                \
    for (type * value, **value##_at = (type **)(array)->pdata;                                     \
         value##_at && value##_at < (type **)(array)->pdata + (array)->len &&                      \
         ((value = *value##_at), TRUE);                                                            \
         value##_at++)

/* Sets `type *value` to each value of a GHashTable, which must not gain or lose any meanwhile. */
#define EACH_VALUE(type, value, table)                                                             \
    for (GHashTableIter value##_at = each_start(table), *value##_once = &value##_at; value##_once; \
         value##_once = NULL)                                                                      \
        for (type * value; (value = each_next(&value##_at));)

static inline GHashTableIter each_start(GHashTable *table)
{
    GHashTableIter at;
    g_hash_table_iter_init(&at, table);
    return at;
}

static inline void *each_next(GHashTableIter *at)
{
    void *value = NULL;
    return g_hash_table_iter_next(at, NULL, &value) ? value : NULL;
}
#endif
