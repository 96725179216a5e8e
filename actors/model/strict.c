#include "actors/model/strict.h"

#include <string.h>

static const char *const common_keywords[] = {
    "type",  "properties", "required", "additionalProperties", "items",  "enum", "const",
    "anyOf", "title",      "$schema",  "description",          "format", NULL};
static const char *const formats[] = {"date-time", "time", "date", "duration", "email",
                                      "hostname",  "ipv4", "ipv6", "uuid",     NULL};

/* What a schema has in all, or may have. */
struct tally {
    size_t properties, optional, unions, enum_values, bytes;
};

struct rules {
    const char *const *further_keywords;
    int depth_max;
    struct tally most;
};

static const struct rules openai_rules = {
    .further_keywords =
        (const char *const[]){"$defs", "$ref", "pattern", "minimum", "maximum", "exclusiveMinimum",
                              "exclusiveMaximum", "multipleOf", "minItems", "maxItems", NULL},
    .depth_max = 10,
    .most = {.properties = 5000, .unions = SIZE_MAX, .enum_values = 1000, .bytes = 120000},
};

/* Anthropic takes references only if they do not recur, and only simple patterns. */
static const struct rules anthropic_rules = {
    .further_keywords = (const char *const[]){"default", NULL},
    .depth_max = 10,
    .most =
        {.properties = 5000, .optional = 24, .unions = 16, .enum_values = 1000, .bytes = 120000},
};

static bool is_required(const json_t *schema, const char *name)
{
    size_t i;
    json_t *required;
    json_array_foreach (member(schema, "required"), i, required)
        if (g_strcmp0(json_string_value(required), name) == 0)
            return true;
    return false;
}

static bool has_type(const json_t *schema, const char *name)
{
    size_t i;
    json_t *type;
    json_array_foreach (member(schema, "type"), i, type)
        if (g_strcmp0(json_string_value(type), name) == 0)
            return true;
    return member_is(schema, "type", name);
}

static bool keywords_are_known(const struct rules *rules, json_t *schema)
{
    const char *keyword;
    json_t *value;
    json_object_foreach (schema, keyword, value)
        if (!g_strv_contains(common_keywords, keyword) &&
            !g_strv_contains(rules->further_keywords, keyword))
            return false;
    return !member(schema, "format") || g_strv_contains(formats, member_text(schema, "format"));
}

/* Judges one schema without those inside it. */
static bool node_is_strict(const struct rules *rules, json_t *schema)
{
    if (!keywords_are_known(rules, schema))
        return false;
    if (member(schema, "$ref"))
        return json_object_size(schema) == 1 && member_text(schema, "$ref")[0] == '#';
    if (has_type(schema, "object") || member(schema, "properties"))
        return json_is_false(member(schema, "additionalProperties")) &&
               json_is_object(member(schema, "properties"));
    if (has_type(schema, "array"))
        return member(schema, "items");
    return member(schema, "type") || member(schema, "anyOf");
}

static bool walk(const struct rules *rules, json_t *schema, int depth, struct tally *tally)
{
    if (depth > rules->depth_max || !node_is_strict(rules, schema))
        return false;
    tally->enum_values += json_array_size(member(schema, "enum"));
    tally->unions += member(schema, "anyOf") || json_is_array(member(schema, "type"));

    const char *name;
    size_t i;
    size_t required = 0;
    json_t *inner;
    json_object_foreach (member(schema, "properties"), name, inner) {
        if (++tally->properties > rules->most.properties || !walk(rules, inner, depth + 1, tally))
            return false;
        required += is_required(schema, name);
    }
    tally->optional += json_object_size(member(schema, "properties")) - required;
    json_object_foreach (member(schema, "$defs"), name, inner)
        if (!walk(rules, inner, depth + 1, tally))
            return false;
    json_array_foreach (member(schema, "anyOf"), i, inner)
        if (!walk(rules, inner, depth + 1, tally))
            return false;
    inner = member(schema, "items");
    return required == json_array_size(member(schema, "required")) &&
           (!inner || walk(rules, inner, depth + 1, tally));
}

bool strict_accepts(enum api api, json_t *schema)
{
    const struct rules *rules = api == API_ANTHROPIC ? &anthropic_rules : &openai_rules;
    struct tally tally = {.bytes = json_dumpb(schema, NULL, 0, JSON_COMPACT)};
    return member_is(schema, "type", "object") && !member(schema, "anyOf") &&
           tally.bytes <= rules->most.bytes && walk(rules, schema, 1, &tally) &&
           tally.optional <= rules->most.optional && tally.unions <= rules->most.unions &&
           tally.enum_values <= rules->most.enum_values;
}

static bool is_of_type(const json_t *value, const char *type)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "object",   [JSON_ARRAY] = "array", [JSON_STRING] = "string",
        [JSON_INTEGER] = "integer", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
        [JSON_FALSE] = "boolean",   [JSON_NULL] = "null"};
    return g_strcmp0(type, names[json_typeof(value)]) == 0 ||
           (json_is_integer(value) && g_strcmp0(type, "number") == 0);
}

static void split_enum(json_t *schema)
{
    json_auto_t *choices = json_array();
    size_t i;
    json_t *type;
    json_array_foreach (member(schema, "type"), i, type) {
        json_auto_t *values = json_array();
        size_t j;
        json_t *value;
        json_array_foreach (member(schema, "enum"), j, value)
            if (is_of_type(value, json_string_value(type)))
                json_array_append(values, value);
        bool is_null = json_is_null(json_array_get(values, 0));
        if (json_array_size(values))
            json_array_append_new(
                choices, json_pack("{sO sO*}", "type", type, "enum", is_null ? NULL : values));
    }
    if (!json_array_size(choices) || member(schema, "anyOf"))
        return;
    json_object_del(schema, "type");
    json_object_del(schema, "enum");
    json_object_set(schema, "anyOf", choices);
}

void strict_split_nullable_enums(json_t *schema)
{
    if (!json_is_object(schema))
        return;
    const char *name;
    size_t i;
    json_t *inner;
    json_object_foreach (member(schema, "properties"), name, inner)
        strict_split_nullable_enums(inner);
    json_object_foreach (member(schema, "$defs"), name, inner)
        strict_split_nullable_enums(inner);
    json_array_foreach (member(schema, "anyOf"), i, inner)
        strict_split_nullable_enums(inner);
    strict_split_nullable_enums(member(schema, "items"));
    split_enum(schema);
}
