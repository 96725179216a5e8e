#include "actors/kinds/agent/coercion.h"

#include <string.h>

#include "common/base/json.h"

/* An MCP server's schema is not checked, so its references may loop. */
#define SCHEMA_DEPTH_MAX 32
#define SCHEMA_VISITS_MAX 100000
#define READ_FLAGS (JSON_DECODE_ANY | JSON_REJECT_DUPLICATES)

enum type {
    TYPE_NULL = 1 << 0,
    TYPE_BOOLEAN = 1 << 1,
    TYPE_INTEGER = 1 << 2,
    TYPE_FRACTION = 1 << 3,
    TYPE_STRING = 1 << 4,
    TYPE_ARRAY = 1 << 5,
    TYPE_OBJECT = 1 << 6,
    TYPE_ANY = (1 << 7) - 1,
};

static const char *const union_keywords[] = {"anyOf", "oneOf"};

struct coercion {
    json_t *root;
    int visits;
    bool changed;
};

static unsigned type_of(const json_t *value)
{
    if (json_is_number(value))
        return json_number_is_whole(value) ? TYPE_INTEGER : TYPE_FRACTION;
    if (json_is_boolean(value))
        return TYPE_BOOLEAN;
    if (json_is_string(value))
        return TYPE_STRING;
    if (json_is_array(value))
        return TYPE_ARRAY;
    return json_is_object(value) ? TYPE_OBJECT : TYPE_NULL;
}

static unsigned type_named(const json_t *name)
{
    static const struct {
        const char *name;
        unsigned types;
    } names[] = {{"null", TYPE_NULL},       {"boolean", TYPE_BOOLEAN},
                 {"integer", TYPE_INTEGER}, {"number", TYPE_INTEGER | TYPE_FRACTION},
                 {"string", TYPE_STRING},   {"array", TYPE_ARRAY},
                 {"object", TYPE_OBJECT}};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_strcmp0(json_string_value(name), names[i].name) == 0)
            return names[i].types;
    return TYPE_ANY;
}

static unsigned types_in_list(const json_t *list, unsigned (*type_of_item)(const json_t *))
{
    unsigned types = json_array_size(list) ? 0 : TYPE_ANY;
    for (size_t i = 0; i < json_array_size(list); i++)
        types |= type_of_item(json_array_get(list, i));
    return types;
}

/* What a local $ref points to, or NULL. */
static json_t *referred(const struct coercion *coercion, const json_t *schema)
{
    const char *reference = json_string_value(json_object_get(schema, "$ref"));
    if (!reference || (!g_str_equal(reference, "#") && !g_str_has_prefix(reference, "#/")))
        return NULL;
    g_auto(GStrv) names = g_strsplit(reference, "/", -1);
    json_t *target = coercion->root;
    for (char **name = names + 1; *name; name++)
        target = json_is_array(target) ? json_array_get(target, g_ascii_strtoull(*name, NULL, 10))
                                       : json_object_get(target, *name);
    return target;
}

static bool may_visit(struct coercion *coercion, const json_t *schema, int depth)
{
    return json_is_object(schema) && depth < SCHEMA_DEPTH_MAX &&
           coercion->visits < SCHEMA_VISITS_MAX && ++coercion->visits;
}

/* A schema that cannot be followed allows anything, so nothing is changed on a guess. */
static unsigned allowed_types(struct coercion *coercion, const json_t *schema, int depth)
{
    if (!may_visit(coercion, schema, depth))
        return TYPE_ANY;
    const json_t *type = json_object_get(schema, "type");
    const json_t *constant = json_object_get(schema, "const");
    unsigned types = json_is_array(type) ? types_in_list(type, type_named) : type_named(type);
    types &= types_in_list(json_object_get(schema, "enum"), type_of);
    types &= constant ? type_of(constant) : TYPE_ANY;
    types &= allowed_types(coercion, referred(coercion, schema), depth + 1);
    size_t i;
    json_t *branch;
    json_array_foreach (json_object_get(schema, "allOf"), i, branch)
        types &= allowed_types(coercion, branch, depth + 1);
    for (size_t k = 0; k < G_N_ELEMENTS(union_keywords); k++) {
        const json_t *branches = json_object_get(schema, union_keywords[k]);
        unsigned any = json_array_size(branches) ? 0 : TYPE_ANY;
        json_array_foreach (branches, i, branch)
            any |= allowed_types(coercion, branch, depth + 1);
        types &= any;
    }
    /* OpenAPI's way to allow null, which servers made from such documents keep. */
    return json_is_true(json_object_get(schema, "nullable")) ? types | TYPE_NULL : types;
}

/* The one branch that takes a value of this type, or NULL. */
static json_t *only_branch(struct coercion *coercion, const json_t *branches, unsigned type)
{
    json_t *found = NULL;
    size_t i;
    json_t *branch;
    json_array_foreach (branches, i, branch) {
        if (!(allowed_types(coercion, branch, 0) & type))
            continue;
        if (found)
            return NULL;
        found = branch;
    }
    return found;
}

static json_t *read_string(const char *text)
{
    /* Python's spelling is common too. */
    if (g_ascii_strcasecmp(text, "true") == 0 || g_ascii_strcasecmp(text, "false") == 0)
        return json_boolean(g_ascii_tolower(*text) == 't');
    return json_read(text, READ_FLAGS, NULL);
}

static bool is_required(const json_t *schema, const char *name)
{
    size_t i;
    json_t *required;
    json_array_foreach (json_object_get(schema, "required"), i, required)
        if (g_strcmp0(json_string_value(required), name) == 0)
            return true;
    return false;
}

static json_t *coerce(struct coercion *coercion, json_t *value, const json_t *schema, int depth);

static void coerce_members(struct coercion *coercion, json_t *object, const json_t *schema,
                           int depth)
{
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe (object, next, name, value) {
        const json_t *inner = json_object_get(json_object_get(schema, "properties"), name);
        if (inner && json_is_null(value) && !is_required(schema, name) &&
            !(allowed_types(coercion, inner, 0) & TYPE_NULL)) {
            json_object_del(object, name);
            coercion->changed = true;
            continue;
        }
        if (!inner && !json_object_get(schema, "patternProperties"))
            inner = json_object_get(schema, "additionalProperties");
        json_object_set_new(object, name, coerce(coercion, value, inner, depth + 1));
    }
}

static void coerce_contents(struct coercion *coercion, json_t *value, const json_t *schema,
                            int depth)
{
    if (!may_visit(coercion, schema, depth))
        return;
    coerce_members(coercion, value, schema, depth);
    size_t i;
    json_t *item;
    json_array_foreach (value, i, item) {
        const json_t *inner = json_array_get(json_object_get(schema, "prefixItems"), i);
        inner = inner ? inner : json_object_get(schema, "items");
        json_array_set_new(value, i, coerce(coercion, item, inner, depth + 1));
    }
    coerce_contents(coercion, value, referred(coercion, schema), depth + 1);
    json_array_foreach (json_object_get(schema, "allOf"), i, item)
        coerce_contents(coercion, value, item, depth + 1);
    for (size_t k = 0; k < G_N_ELEMENTS(union_keywords); k++) {
        const json_t *branches = json_object_get(schema, union_keywords[k]);
        coerce_contents(coercion, value, only_branch(coercion, branches, type_of(value)),
                        depth + 1);
    }
}

/* Returns a new reference: to the value, or to what takes its place. */
static json_t *coerce(struct coercion *coercion, json_t *value, const json_t *schema, int depth)
{
    unsigned types = json_is_string(value) ? allowed_types(coercion, schema, 0) : TYPE_ANY;
    json_auto_t *meant = types & TYPE_STRING ? NULL : read_string(json_string_value(value));
    if (meant && types & type_of(meant)) {
        value = meant;
        coercion->changed = true;
    }
    if (type_of(value) & (TYPE_ARRAY | TYPE_OBJECT))
        coerce_contents(coercion, value, schema, depth);
    return json_incref(value);
}

const char *coerce_arguments(const char *arguments, const char *schema, struct arena *arena)
{
    json_auto_t *written = json_read(arguments, READ_FLAGS, NULL);
    json_auto_t *root = schema ? json_read(schema, 0, NULL) : NULL;
    if (!written || !json_is_object(root))
        return arguments;
    /* Arguments are an object, whether or not the schema says so. */
    json_object_set_new(root, "type", json_string("object"));
    struct coercion coercion = {root};
    json_auto_t *meant = coerce(&coercion, written, root, 0);
    return coercion.changed ? arena_adopt(arena, json_write(meant, JSON_COMPACT)) : arguments;
}
