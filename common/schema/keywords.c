#include "common/schema/keywords.h"

#include <string.h>

#define AT_LEAST (ORDER_EQUAL | ORDER_ABOVE)
#define AT_MOST (ORDER_EQUAL | ORDER_BELOW)

static const struct keyword keywords[] = {
    {"type", OPERAND_TYPES, check_type},
    {"const", OPERAND_ANY, check_const},
    {"enum", OPERAND_CHOICES, check_enum},

    {"properties", OPERAND_SCHEMA_MAP, check_properties, "object"},
    {"required", OPERAND_NAMES, check_required, "object"},
    {"additionalProperties", OPERAND_SCHEMA, check_additional, "object"},
    {"patternProperties", OPERAND_PATTERN_MAP, check_pattern_properties, "object"},
    {"propertyNames", OPERAND_SCHEMA, check_names, "object"},
    {"minProperties", OPERAND_COUNT, check_bound, "object", AT_LEAST},
    {"maxProperties", OPERAND_COUNT, check_bound, "object", AT_MOST},

    {"items", OPERAND_SCHEMA_OR_TUPLE, check_items, "array"},
    {"prefixItems", OPERAND_TUPLE, check_prefix_items, "array"},
    {"additionalItems", OPERAND_SCHEMA, check_additional_items, "array"},
    {"uniqueItems", OPERAND_BOOLEAN, check_unique, "array"},
    {"minItems", OPERAND_COUNT, check_bound, "array", AT_LEAST},
    {"maxItems", OPERAND_COUNT, check_bound, "array", AT_MOST},

    {"pattern", OPERAND_PATTERN, check_pattern, "string"},
    {"format", OPERAND_ANY, check_format, "string"},
    {"minLength", OPERAND_COUNT, check_bound, "string", AT_LEAST},
    {"maxLength", OPERAND_COUNT, check_bound, "string", AT_MOST},

    {"minimum", OPERAND_NUMBER, check_bound, "number", AT_LEAST},
    {"maximum", OPERAND_NUMBER, check_bound, "number", AT_MOST},
    {"exclusiveMinimum", OPERAND_NUMBER_OR_BOOLEAN, check_bound, "number", ORDER_ABOVE},
    {"exclusiveMaximum", OPERAND_NUMBER_OR_BOOLEAN, check_bound, "number", ORDER_BELOW},
    {"multipleOf", OPERAND_POSITIVE, check_multiple, "number"},
    /* Pydantic writes these for a bound on a union or after a validator, and it may be a date. */
    {"ge", OPERAND_ANY, check_bound, "number", AT_LEAST},
    {"le", OPERAND_ANY, check_bound, "number", AT_MOST},
    {"gt", OPERAND_ANY, check_bound, "number", ORDER_ABOVE},
    {"lt", OPERAND_ANY, check_bound, "number", ORDER_BELOW},
    {"multiple_of", OPERAND_POSITIVE, check_multiple, "number"},

    {"allOf", OPERAND_SCHEMA_LIST, check_all_of, .is_in_place = true},
    {"anyOf", OPERAND_SCHEMA_LIST, check_any_of, .is_in_place = true},
    {"oneOf", OPERAND_SCHEMA_LIST, check_one_of, .is_in_place = true},
    {"not", OPERAND_SCHEMA, check_not, .is_in_place = true},
    {"$ref", OPERAND_REFERENCE, check_reference, .is_in_place = true},
    {"$defs", OPERAND_SCHEMA_MAP},
    {"definitions", OPERAND_SCHEMA_MAP},

    {"$id", OPERAND_ROOT_ID},
    {"$schema"},
    {"$comment"},
    {"title"},
    {"description"},
    {"default"},
    {"examples"},
    {"deprecated"},
    {"readOnly"},
    {"writeOnly"},
    {"contentEncoding"},
    {"contentMediaType"},
    {"contentSchema"},
    {"discriminator"}, /* each alternative has a const for its tag, which does the checking */
    {"example"},
    {"errorMessage"},
    {"markdownDescription"},
    {"id", OPERAND_TEXT}, /* so a property called id that is outside `properties` is still caught */
    {"nullable", OPERAND_BOOLEAN}, /* see validation_apply */
};

const struct keyword *keyword_find(const char *name)
{
    static const struct keyword extension = {"x-"};
    if (g_str_has_prefix(name, extension.name))
        return &extension;
    for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++)
        if (*keywords[i].name == *name && strcmp(keywords[i].name, name) == 0)
            return &keywords[i];
    return NULL;
}
