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

static void modernise_all(json_t *schemas)
{
    for (size_t i = 0; i < json_array_size(schemas); i++)
        modernise_all(json_array_get(schemas, i));
    if (!json_is_object(schemas))
        return;
    modernise(schemas);
    for (const char *const *keyword = holders; *keyword; keyword++)
        modernise_all(member(schemas, *keyword));
    for (const char *const *keyword = maps; *keyword; keyword++) {
        const char *name;
        json_t *inner;
        json_object_foreach (member(schemas, *keyword), name, inner)
            modernise_all(inner);
    }
}

static const char *const combinators[] = {"allOf", "anyOf", "oneOf", NULL};
static const char *const refused_at_top[] = {"allOf", "anyOf", "oneOf", "not",
                                             "enum",  "const", "$ref",  NULL};

/* What a $ref such as #/$defs/Name points to; otherwise the schema itself. */
static json_t *resolve(json_t *root, json_t *schema)
{
    g_auto(GStrv) path = g_strsplit(member_text(schema, "$ref"), "/", 3);
    bool is_local = g_strv_length(path) == 3 && g_str_equal(path[0], "#");
    json_t *target = is_local ? member(member(root, path[1]), path[2]) : NULL;
    return target ? target : schema;
}

static void absorb(json_t *root, json_t *part, bool always_applies)
{
    json_object_update_missing(member(root, "properties"), member(part, "properties"));
    if (always_applies && !member(root, "required") && member(part, "required"))
        json_object_set(root, "required", member(part, "required"));
}

/* The top must be a plain object, so it takes the properties of whatever it is made of. */
static void flatten(json_t *root)
{
    json_object_set_new(root, "type", json_string("object"));
    if (!json_is_object(member(root, "properties")))
        json_object_set_new(root, "properties", json_object());
    absorb(root, resolve(root, root), true);
    for (const char *const *keyword = combinators; *keyword; keyword++) {
        json_t *parts = member(root, *keyword);
        for (size_t i = 0; i < json_array_size(parts); i++)
            absorb(root, resolve(root, json_array_get(parts, i)), g_str_equal(*keyword, "allOf"));
    }
    for (const char *const *keyword = refused_at_top; *keyword; keyword++)
        json_object_del(root, *keyword);
}

void schema_modernise(json_t *schema)
{
    modernise_all(schema);
    flatten(schema);
}
