#include "common/schema/modernise.h"

#include "common/base/loose_json.h"

/* The keywords whose value is a schema or a list of them, and those that map names to schemas. */
static const char *const holders[] = {
    "allOf", "anyOf", "oneOf", "items", "prefixItems", "not", "additionalProperties", NULL};
static const char *const maps[] = {"properties", "patternProperties", "$defs", "definitions", NULL};

static bool allows_array(const json_t *schema)
{
    const json_t *types = member(schema, "type");
    for (size_t i = 0; i < json_array_size(types); i++)
        if (g_strcmp0(json_string_value(json_array_get(types, i)), "array") == 0)
            return true;
    return member_is(schema, "type", "array");
}

/* Anthropic checks a schema against draft 2020-12, and OpenAI wants `items` for every array. */
static void modernise(json_t *schema)
{
    json_object_del(schema, "$schema");
    json_object_del(schema, "x-mcp-header");
    if (!json_is_array(json_object_get(schema, "required")))
        json_object_del(schema, "required");
    if (json_is_boolean(member(schema, "exclusiveMinimum")))
        json_object_del(schema, "exclusiveMinimum");
    if (json_is_boolean(member(schema, "exclusiveMaximum")))
        json_object_del(schema, "exclusiveMaximum");
    if (json_is_array(member(schema, "items"))) {
        json_object_set(schema, "prefixItems", member(schema, "items"));
        json_object_del(schema, "items");
        if (member(schema, "additionalItems"))
            json_object_set(schema, "items", member(schema, "additionalItems"));
        json_object_del(schema, "additionalItems");
    }
    if (!json_array_size(member(schema, "prefixItems")))
        json_object_del(schema, "prefixItems");
    if (allows_array(schema) && !json_is_object(member(schema, "items")))
        json_object_set_new(schema, "items", json_object());
}

void schema_modernise(json_t *schemas)
{
    for (size_t i = 0; i < json_array_size(schemas); i++)
        schema_modernise(json_array_get(schemas, i));
    if (!json_is_object(schemas))
        return;
    modernise(schemas);
    for (const char *const *keyword = holders; *keyword; keyword++)
        schema_modernise(member(schemas, *keyword));
    for (const char *const *keyword = maps; *keyword; keyword++) {
        const char *name;
        json_t *inner;
        json_object_foreach (member(schemas, *keyword), name, inner)
            schema_modernise(inner);
    }
}
