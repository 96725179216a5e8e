#include "actors/client/patch_choice.h"

#define LISTED_NAMES_MAX 12

/* A step in a repeat or a for_each gives several patches of one name, so those are numbered. */
static const char **labels_of(struct patch_list patches, struct arena *arena)
{
    const char **labels = arena_new(arena, const char *, patches.count);
    g_autoptr(GHashTable) earlier = g_hash_table_new(g_str_hash, g_str_equal);
    struct uses {
        size_t first, count;
    };
    for (size_t i = 0; i < patches.count; i++) {
        const char *name = labels[i] = patches.items[i].name;
        struct uses *uses = g_hash_table_lookup(earlier, name);
        if (!uses) {
            g_hash_table_insert(earlier, (char *)name, uses = arena_new(arena, struct uses, 1));
            uses->first = i;
        } else {
            labels[uses->first] = arena_printf(arena, "%s#1", name);
            labels[i] = arena_printf(arena, "%s#%zu", name, uses->count + 1);
        }
        uses->count++;
    }
    return labels;
}

const struct patch *patch_choose(const struct result *result, const char *name, const char **label,
                                 struct arena *arena, struct error *err)
{
    struct patch_list patches = result->patches;
    const char **labels = labels_of(patches, arena);
    const struct patch *chosen = NULL;
    g_autoptr(GString) names = g_string_new(NULL);
    size_t matches = 0;
    for (size_t i = 0; i < patches.count; i++) {
        if (i <= LISTED_NAMES_MAX)
            g_string_append_printf(names, "%s%s", i ? ", " : "",
                                   i < LISTED_NAMES_MAX ? labels[i] : "...");
        if (name ? g_str_equal(labels[i], name) : !patches.items[i].nested) {
            chosen = &patches.items[i];
            *label = labels[i];
            matches++;
        }
    }
    if (!patches.count)
        error_set(err, "run %s has no patch, since it has done no isolated work", result->id);
    else if (matches != 1)
        error_set(err, "name one of the patches of run %s: %s", result->id, names->str);
    return matches == 1 ? chosen : NULL;
}
