/* alternatives.c - the keywords that apply further schemas to the same value. */
#include "common/schema/keywords.h"
#include "common/schema/value.h"

#define EXPLAINED_MAX 8
#define EXPLAINED_NESTING_MAX 2

static bool fits(struct walk *walk, json_t *schema, json_t *value)
{
    return walk_apart(walk, (struct report){0}, schema, value);
}

/* A schema for a property that tells alternatives apart. */
static bool is_tag(const json_t *schema)
{
    return json_object_get(schema, "const") ||
           json_array_size(json_object_get(schema, "enum")) == 1;
}

/* Whether the value could have been meant as this alternative, going by its type and its tags. */
static bool is_meant(struct walk *walk, json_t *schema, json_t *value)
{
    json_t *target = g_hash_table_lookup(walk->schema->targets, json_object_get(schema, "$ref"));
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
        if (member && is_tag(property) && !fits(walk, property, member))
            return false;
    }
    return true;
}

static bool list_first_faults(struct walk *walk, const json_t *alternatives, json_t *value)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < MIN(json_array_size(alternatives), EXPLAINED_MAX); i++) {
        g_autoptr(GPtrArray) faults = g_ptr_array_new_with_free_func(g_free);
        walk_apart(walk, (struct report){faults, 1, walk->report.nesting + 1},
                   json_array_get(alternatives, i), value);
        if (faults->len)
            g_string_append_printf(text, "%s(%s)", i ? " or " : "", (char *)faults->pdata[0]);
    }
    return walk_fault(walk, NULL, "no alternative fits: %s%s", text->str,
                      json_array_size(alternatives) > EXPLAINED_MAX ? " or ..." : "");
}

/* The faults against the one alternative that was meant help far more than a list of all. */
static bool explain_misfit(struct walk *walk, const json_t *alternatives, json_t *value)
{
    if (!walk_listens(walk))
        return false;
    json_auto_t *meant = json_array();
    for (size_t i = 0; i < json_array_size(alternatives) && walk_continues(walk, true); i++)
        if (is_meant(walk, json_array_get(alternatives, i), value))
            json_array_append(meant, json_array_get(alternatives, i));
    if (json_array_size(meant) == 1)
        return walk_apply(walk, json_array_get(meant, 0), value);
    if (walk->report.nesting == EXPLAINED_NESTING_MAX)
        return walk_fault(walk, value, "no alternative fits");
    return list_first_faults(walk, json_array_size(meant) ? meant : alternatives, value);
}

/* The index of the first alternative from `start` on that fits, or else their count. */
static size_t find_fit(struct walk *walk, const json_t *alternatives, size_t start, json_t *value)
{
    while (start < json_array_size(alternatives) &&
           !fits(walk, json_array_get(alternatives, start), value))
        start++;
    return start;
}

bool check_any_of(struct walk *walk, const struct rule *rule, json_t *value)
{
    return find_fit(walk, rule->operand, 0, value) < json_array_size(rule->operand) ||
           explain_misfit(walk, rule->operand, value);
}

bool check_one_of(struct walk *walk, const struct rule *rule, json_t *value)
{
    size_t count = json_array_size(rule->operand);
    size_t first = find_fit(walk, rule->operand, 0, value);
    if (first == count)
        return explain_misfit(walk, rule->operand, value);
    size_t second = find_fit(walk, rule->operand, first + 1, value);
    return second == count ||
           walk_fault(walk, value, "expected exactly one alternative to fit, not both %zu and %zu",
                      first + 1, second + 1);
}

bool check_all_of(struct walk *walk, const struct rule *rule, json_t *value)
{
    bool is_valid = true;
    for (size_t i = 0; i < json_array_size(rule->operand) && walk_continues(walk, is_valid); i++)
        is_valid &= walk_apply(walk, json_array_get(rule->operand, i), value);
    return is_valid;
}

bool check_not(struct walk *walk, const struct rule *rule, json_t *value)
{
    return !fits(walk, rule->operand, value) ||
           walk_expected(walk, value, "expected a value that does not fit", rule->operand);
}

bool check_reference(struct walk *walk, const struct rule *rule, json_t *value)
{
    return walk_apply_remembered(walk, g_hash_table_lookup(walk->schema->targets, rule->operand),
                                 value);
}
