/* alternatives.c - the keywords that apply further schemas to the same value. */
#include "common/schema/keywords.h"
#include "common/schema/value.h"

#define EXPLAINED_MAX 8
#define EXPLAINED_NESTING_MAX 2

static bool fits(struct validation *validation, json_t *schema, json_t *value)
{
    return validation_apply_separately(validation, (struct report){0}, schema, value);
}

/* A schema for a property that tells alternatives apart. */
static bool is_tag(const json_t *schema)
{
    return json_object_get(schema, "const") ||
           json_array_size(json_object_get(schema, "enum")) == 1;
}

/* Whether the value could have been meant as this alternative, going by its type and its tags. */
static bool is_meant(struct validation *validation, json_t *schema, json_t *value)
{
    json_t *target =
        g_hash_table_lookup(validation->schema->targets, json_object_get(schema, "$ref"));
    if (target)
        schema = target;
    const json_t *types = json_object_get(schema, "type");
    if (types && !value_has_type(value, types))
        return false;
    const char *key;
    json_t *property;
    json_t *properties = json_object_get(schema, "properties");
    json_object_foreach (properties, key, property) {
        json_t *member = json_object_get(value, key);
        if (member && is_tag(property) && !fits(validation, property, member))
            return false;
    }
    return true;
}

static bool list_first_faults(struct validation *validation, const json_t *alternatives,
                              json_t *value)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < MIN(json_array_size(alternatives), EXPLAINED_MAX); i++) {
        g_autoptr(GPtrArray) faults = g_ptr_array_new_with_free_func(g_free);
        validation_apply_separately(validation,
                                    (struct report){faults, 1, validation->report.nesting + 1},
                                    json_array_get(alternatives, i), value);
        if (faults->len)
            g_string_append_printf(text, "%s(%s)", i ? " or " : "", (char *)faults->pdata[0]);
    }
    return validation_fault(validation, NULL, "no alternative fits: %s%s", text->str,
                            json_array_size(alternatives) > EXPLAINED_MAX ? " or ..." : "");
}

/* If the value was clearly meant as one alternative, reports only its faults against that one,
 * which helps far more than a list of all. */
static bool explain_misfit(struct validation *validation, const json_t *alternatives, json_t *value)
{
    if (!validation_wants_faults(validation))
        return false;
    json_auto_t *meant = json_array();
    for (size_t i = 0; i < json_array_size(alternatives) && validation_continues(validation, true);
         i++)
        if (is_meant(validation, json_array_get(alternatives, i), value))
            json_array_append(meant, json_array_get(alternatives, i));
    if (json_array_size(meant) == 1)
        return validation_apply(validation, json_array_get(meant, 0), value);
    if (validation->report.nesting == EXPLAINED_NESTING_MAX)
        return validation_fault(validation, value, "no alternative fits");
    return list_first_faults(validation, json_array_size(meant) ? meant : alternatives, value);
}

/* The index of the first alternative from `start` on that fits, or else their count. */
static size_t find_fit(struct validation *validation, const json_t *alternatives, size_t start,
                       json_t *value)
{
    while (start < json_array_size(alternatives) &&
           !fits(validation, json_array_get(alternatives, start), value))
        start++;
    return start;
}

bool check_any_of(struct validation *validation, const struct rule *rule, json_t *value)
{
    return find_fit(validation, rule->operand, 0, value) < json_array_size(rule->operand) ||
           explain_misfit(validation, rule->operand, value);
}

bool check_one_of(struct validation *validation, const struct rule *rule, json_t *value)
{
    size_t count = json_array_size(rule->operand);
    size_t first = find_fit(validation, rule->operand, 0, value);
    if (first == count)
        return explain_misfit(validation, rule->operand, value);
    size_t second = find_fit(validation, rule->operand, first + 1, value);
    return second == count ||
           validation_fault(validation, value,
                            "expected exactly one alternative to fit, not both %zu and %zu",
                            first + 1, second + 1);
}

bool check_all_of(struct validation *validation, const struct rule *rule, json_t *value)
{
    bool is_valid = true;
    for (size_t i = 0;
         i < json_array_size(rule->operand) && validation_continues(validation, is_valid); i++)
        is_valid &= validation_apply(validation, json_array_get(rule->operand, i), value);
    return is_valid;
}

bool check_not(struct validation *validation, const struct rule *rule, json_t *value)
{
    return !fits(validation, rule->operand, value) ||
           validation_expected(validation, value, "expected a value that does not fit",
                               rule->operand);
}

bool check_reference(struct validation *validation, const struct rule *rule, json_t *value)
{
    return validation_apply_cached(
        validation, g_hash_table_lookup(validation->schema->targets, rule->operand), value);
}
