/* keywords.h - the supported keywords: what each takes, and what it asks of a value. */
#ifndef COMMON_SCHEMA_KEYWORDS_H
#define COMMON_SCHEMA_KEYWORDS_H
#include "common/schema/validation.h"

enum operand {
    OPERAND_ANY,
    OPERAND_BOOLEAN,
    OPERAND_NUMBER,
    OPERAND_NUMBER_OR_BOOLEAN,
    OPERAND_TEXT,
    OPERAND_POSITIVE,
    OPERAND_COUNT,
    OPERAND_TYPES,
    OPERAND_NAMES,
    OPERAND_CHOICES,
    OPERAND_PATTERN,
    OPERAND_REFERENCE,
    OPERAND_ROOT_ID,
    OPERAND_SCHEMA,
    OPERAND_SCHEMA_LIST,
    OPERAND_TUPLE,
    OPERAND_SCHEMA_OR_TUPLE,
    OPERAND_SCHEMA_MAP,
    OPERAND_PATTERN_MAP,
};

/* How a value may compare with a bound. */
enum { ORDER_BELOW = 1 << 0, ORDER_EQUAL = 1 << 1, ORDER_ABOVE = 1 << 2 };

/* One keyword, as a schema uses it. */
struct rule {
    const struct keyword *keyword;
    json_t *operand;
    json_t *schema;
};

/* Whether the value passes. If it does not, the reason has been added to the validation. */
typedef bool rule_check(struct validation *validation, const struct rule *rule, json_t *value);

struct keyword {
    const char *name;
    enum operand operand;
    rule_check *check;   /* NULL if it asks nothing of a value */
    const char *subject; /* the type that it applies to, or NULL for all */
    unsigned orders;     /* for a minimum or maximum: the ORDER_ bits that pass */
    bool is_in_place;    /* its schemas apply to the value itself, not to a part */
};

/* NULL if it is not supported. */
const struct keyword *keyword_find(const char *name);

/* assertions.c */
/* What a bound compares with. In draft 4, `exclusiveMinimum: true` takes it from `minimum`. */
const json_t *rule_bound(const struct rule *rule);
rule_check check_type, check_const, check_enum, check_bound, check_multiple, check_pattern;
rule_check check_prefix_items, check_items, check_additional_items, check_unique;
rule_check check_required, check_properties, check_pattern_properties, check_additional;
rule_check check_names;
/* formats.c */
rule_check check_format;
/* alternatives.c */
rule_check check_all_of, check_any_of, check_one_of, check_not, check_reference;
#endif
