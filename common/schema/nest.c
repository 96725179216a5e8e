#include "common/schema/nest.h"

#include <glib.h>

/* A schema's references start from its root, which is about to become part of another. */
static void move_references(json_t *value, const char *location)
{
    const char *key;
    size_t index;
    json_t *child;
    json_array_foreach (value, index, child)
        move_references(child, location);
    json_object_foreach (value, key, child) {
        const char *target = g_str_equal(key, "$ref") ? json_string_value(child) : NULL;
        if (target && *target == '#') {
            g_autofree char *moved = g_strconcat(location, target + 1, NULL);
            json_string_set(child, moved);
        }
        move_references(child, location);
    }
}

json_t *schema_nested(const char *text, const char *location)
{
    json_t *schema = json_read(text, JSON_DECODE_ANY, NULL);
    json_object_del(schema, "$schema");
    json_object_del(schema, "$id");
    move_references(schema, location);
    return schema ? schema : json_object();
}
