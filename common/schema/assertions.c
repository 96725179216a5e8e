/* assertions.c - the keywords that test a value, or its items and properties. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "common/schema/keywords.h"
#include "common/schema/value.h"

bool check_type(struct validation *validation, const struct rule *rule, json_t *value)
{
    return value_has_type(value, rule->operand) ||
           validation_expected(validation, value, "expected type", rule->operand);
}

bool check_const(struct validation *validation, const struct rule *rule, json_t *value)
{
    return value_equals(value, rule->operand) ||
           validation_expected(validation, value, "expected", rule->operand);
}

bool check_enum(struct validation *validation, const struct rule *rule, json_t *value)
{
    g_autofree char *identity = json_identity(value);
    return json_object_get(g_hash_table_lookup(validation->schema->choices, rule->operand),
                           identity) ||
           validation_expected(validation, value, "expected one of", rule->operand);
}

static size_t size_of(const json_t *value)
{
    size_t characters = 0;
    const char *text = json_string_value(value);
    for (size_t i = 0, length = json_string_length(value); i < length; i++)
        characters += ((unsigned char)text[i] & 0xC0) != 0x80;
    return characters + json_array_size(value) + json_object_size(value);
}

const json_t *rule_bound(const struct rule *rule)
{
    if (!json_is_boolean(rule->operand))
        return rule->operand;
    return json_object_get(rule->schema,
                           rule->keyword->orders & ORDER_ABOVE ? "minimum" : "maximum");
}

bool check_bound(struct validation *validation, const struct rule *rule, json_t *value)
{
    static const char *const wanted[] = {
        [ORDER_BELOW] = "expected less than",
        [ORDER_BELOW | ORDER_EQUAL] = "expected at most",
        [ORDER_ABOVE] = "expected more than",
        [ORDER_ABOVE | ORDER_EQUAL] = "expected at least",
    };
    const json_t *bound = rule_bound(rule);
    if (!json_is_number(bound) || json_is_false(rule->operand))
        return true;
    unsigned orders = rule->keyword->orders;
    g_autoptr(json_t) measure =
        json_is_number(value) ? json_incref(value) : json_integer((json_int_t)size_of(value));
    int order = json_number_compare(measure, bound);
    if (orders & (order < 0 ? ORDER_BELOW : order > 0 ? ORDER_ABOVE : ORDER_EQUAL))
        return true;
    if (json_is_number(value))
        return validation_expected(validation, value, wanted[orders], bound);
    const char *parts = json_is_array(value) ? "items" : "properties";
    return validation_fault(
        validation, NULL, "%s %.0f %s, got %lld", wanted[orders], json_number_value(rule->operand),
        json_is_string(value) ? "characters" : parts, json_integer_value(measure));
}

static bool is_multiple(const json_t *value, const json_t *unit)
{
    if (json_is_integer(unit))
        return json_number_is_multiple(value, (uint64_t)json_integer_value(unit));
    if (json_number_is_whole(unit) && json_real_value(unit) <= 0x1p53)
        return json_number_is_multiple(value, (uint64_t)json_real_value(unit));
    /* 0.3 and 0.1 are each rounded as doubles, so their quotient is only near 3. */
    double quotient = json_number_value(value) / json_number_value(unit);
    return isfinite(quotient) &&
           fabs(quotient - round(quotient)) <= 2 * DBL_EPSILON * fabs(quotient);
}

bool check_multiple(struct validation *validation, const struct rule *rule, json_t *value)
{
    return is_multiple(value, rule->operand) ||
           validation_expected(validation, value, "expected a multiple of", rule->operand);
}

bool check_pattern(struct validation *validation, const struct rule *rule, json_t *value)
{
    return validation_search(validation, json_string_value(rule->operand), json_string_value(value),
                             json_string_length(value)) ||
           validation_expected(validation, value, "expected a match for the pattern",
                               rule->operand);
}

bool check_prefix_items(struct validation *validation, const struct rule *rule, json_t *value)
{
    bool is_valid = true;
    size_t count = MIN(json_array_size(rule->operand), json_array_size(value));
    for (size_t i = 0; i < count && validation_continues(validation, is_valid); i++)
        is_valid &= validation_descend(validation, (struct value_path){.index = i},
                                       json_array_get(rule->operand, i), json_array_get(value, i));
    return is_valid;
}

static bool check_items_after(struct validation *validation, const struct rule *rule,
                              const json_t *tuple, json_t *value)
{
    bool is_valid = true;
    size_t first = json_array_size(tuple);
    for (size_t i = first; i < json_array_size(value) && validation_continues(validation, is_valid);
         i++)
        is_valid &= validation_descend(validation, (struct value_path){.index = i}, rule->operand,
                                       json_array_get(value, i));
    return is_valid;
}

/* Before draft 2020-12, a tuple was a list in `items`, and the rest was `additionalItems`. */
bool check_items(struct validation *validation, const struct rule *rule, json_t *value)
{
    if (json_is_array(rule->operand))
        return check_prefix_items(validation, rule, value);
    return check_items_after(validation, rule, json_object_get(rule->schema, "prefixItems"), value);
}

bool check_additional_items(struct validation *validation, const struct rule *rule, json_t *value)
{
    const json_t *tuple = json_object_get(rule->schema, "items");
    return !json_is_array(tuple) || check_items_after(validation, rule, tuple, value);
}

bool check_unique(struct validation *validation, const struct rule *rule, json_t *value)
{
    if (json_is_false(rule->operand))
        return true;
    /* jansson seeds its hash, so that no list can be made to collide. */
    json_auto_t *seen = json_object();
    for (size_t i = 0; i < json_array_size(value) && validation_continues(validation, true); i++) {
        g_autofree char *identity = json_identity(json_array_get(value, i));
        const json_t *first = json_object_get(seen, identity);
        if (first)
            return validation_fault(validation, json_array_get(value, i),
                                    "expected [%lld] and [%zu] to differ",
                                    json_integer_value(first), i);
        json_object_set_new(seen, identity, json_integer((json_int_t)i));
    }
    return true;
}

bool check_required(struct validation *validation, const struct rule *rule, json_t *value)
{
    bool is_valid = true;
    for (size_t i = 0;
         i < json_array_size(rule->operand) && validation_continues(validation, is_valid); i++) {
        const json_t *name = json_array_get(rule->operand, i);
        if (!json_object_get(value, json_string_value(name)))
            is_valid = validation_expected(validation, NULL, "missing the required property", name);
    }
    return is_valid;
}

typedef bool member_check(struct validation *validation, const struct rule *rule, const char *key,
                          json_t *member);

static bool check_members(struct validation *validation, const struct rule *rule, json_t *object,
                          member_check *check)
{
    bool is_valid = true;
    for (void *at = json_object_iter(object); at && validation_continues(validation, is_valid);
         at = json_object_iter_next(object, at))
        is_valid &= check(validation, rule, json_object_iter_key(at), json_object_iter_value(at));
    return is_valid;
}

static bool check_named(struct validation *validation, const struct rule *rule, const char *key,
                        json_t *member)
{
    json_t *schema = json_object_get(rule->operand, key);
    return !schema ||
           validation_descend(validation, (struct value_path){.key = key}, schema, member);
}

bool check_properties(struct validation *validation, const struct rule *rule, json_t *value)
{
    return check_members(validation, rule, value, check_named);
}

static bool check_matched(struct validation *validation, const struct rule *rule, const char *key,
                          json_t *member)
{
    const char *pattern;
    json_t *schema;
    json_object_foreach (rule->operand, pattern, schema)
        if (validation_search(validation, pattern, key, strlen(key)) &&
            !validation_descend(validation, (struct value_path){.key = key}, schema, member))
            return false;
    return true;
}

bool check_pattern_properties(struct validation *validation, const struct rule *rule, json_t *value)
{
    return check_members(validation, rule, value, check_matched);
}

static void append_keys(json_t *list, json_t *object)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        json_array_append_new(list, json_string(json_object_iter_key(at)));
}

static bool check_other(struct validation *validation, const struct rule *rule, const char *key,
                        json_t *member)
{
    json_t *named = json_object_get(rule->schema, "properties");
    json_t *patterns = json_object_get(rule->schema, "patternProperties");
    if (json_object_get(named, key))
        return true;
    for (void *at = json_object_iter(patterns); at; at = json_object_iter_next(patterns, at))
        if (validation_search(validation, json_object_iter_key(at), key, strlen(key)))
            return true;
    if (!json_is_false(rule->operand) || !validation_wants_faults(validation))
        return validation_descend(validation, (struct value_path){.key = key}, rule->operand,
                                  member);
    json_auto_t *name = json_string(key);
    json_auto_t *allowed = json_array();
    append_keys(allowed, named);
    append_keys(allowed, patterns);
    return validation_expected(validation, name, "expected only the properties", allowed);
}

bool check_additional(struct validation *validation, const struct rule *rule, json_t *value)
{
    return check_members(validation, rule, value, check_other);
}

static bool check_name(struct validation *validation, const struct rule *rule, const char *key,
                       UNUSED json_t *member)
{
    if (!json_object_get(validation->names, key))
        json_object_set_new(validation->names, key, json_string(key));
    json_t *name = json_object_get(validation->names, key);
    return validation_apply_separately(validation, (struct report){0}, rule->operand, name) ||
           validation_expected(validation, name, "expected property names that fit", rule->operand);
}

bool check_names(struct validation *validation, const struct rule *rule, json_t *value)
{
    return check_members(validation, rule, value, check_name);
}
