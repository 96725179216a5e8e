#include "actors/tools/mcp/parameters.h"

#include "common/base/json.h"
#include "common/schema/modernise.h"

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

char *parameters_for_model(const json_t *input_schema)
{
    json_auto_t *schema =
        json_is_object(input_schema) ? json_clone((json_t *)input_schema) : json_object();
    schema_modernise(schema);
    flatten(schema);
    return json_text(schema);
}
