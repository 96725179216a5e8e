#include "actors/loader/schema_fields.h"

#include "actors/loader/nearest.h"

#define REFERENCES_MAX 16

json_t *schema_resolve(json_t *document, json_t *schema)
{
    const char *pointer;
    for (int hops = 0;
         hops < REFERENCES_MAX && (pointer = json_string_value(json_object_get(schema, "$ref")));
         hops++) {
        g_auto(GStrv) parts = g_strsplit(pointer, "/", -1);
        schema = document;
        for (char **part = parts; *part; part++)
            schema = part == parts ? schema : json_object_get(schema, *part);
    }
    return schema;
}

json_t *schema_keyword(json_t *document, json_t *schema, const char *keyword)
{
    return json_object_get(schema_resolve(document, schema), keyword);
}

bool schema_allows_type(json_t *document, json_t *schema, const char *type)
{
    const json_t *types = schema_keyword(document, schema, "type");
    for (size_t i = 0; i < json_array_size(types); i++)
        if (g_strcmp0(json_string_value(json_array_get(types, i)), type) == 0)
            return true;
    return !types || g_strcmp0(json_string_value(types), type) == 0;
}

const char *schema_field_advice(json_t *properties, const char *field, struct arena *arena)
{
    struct nearest nearest = {.word = field};
    for (void *at = json_object_iter(properties); at; at = json_object_iter_next(properties, at))
        nearest_offer(&nearest, json_object_iter_key(at));
    return nearest_advice(&nearest, arena);
}
