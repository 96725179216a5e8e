/* JSON Schema. An input has the form of the official test suite's files:
 * [{"schema": ..., "tests": [{"data": ...}]}]. A verdict does not depend on the order of keys, and
 * "not" reverses it. */
#include "common/schema/schema.h"
#include "tests/fuzz/fuzz.h"

#define ANY_JSON (JSON_DECODE_ANY | JSON_ALLOW_NUL)

enum verdict { VALID, INVALID, GIVEN_UP };

static bool is_one_line(const char *text)
{
    return is_text(text) && *text && !strchr(text, '\n');
}

static enum verdict validate(const struct schema *schema, const json_t *value)
{
    struct error err;
    if (schema_validate(schema, value, &err) == 0)
        return VALID;
    REQUIRE(is_one_line(err.text) && err.text[0] == '$');
    bool gave_up = strstr(err.text, "took too long") || strstr(err.text, "too costly to check") ||
                   strstr(err.text, "too deeply to check");
    return gave_up ? GIVEN_UP : INVALID;
}

/* Takes the reference. NULL if the document is refused. */
static struct schema *compile(json_t *taken)
{
    json_auto_t *document = taken;
    struct error err;
    g_autofree char *place = NULL;
    struct schema *schema = schema_compile_locating(document, &place, &err);
    REQUIRE(schema || (is_one_line(err.text) && is_text(place)));
    return schema;
}

static void check_value(const struct schema *schema, const struct schema *sorted,
                        const struct schema *negated, json_t *value)
{
    enum verdict verdict = validate(schema, value);
    if (verdict == GIVEN_UP)
        return;
    enum verdict opposite = verdict == VALID ? INVALID : VALID;
    REQUIRE(validate(sorted, value) != opposite);
    REQUIRE(!negated || validate(negated, value) != verdict);

    g_autoptr(Schema) only = compile(json_pack("{sO}", "const", value));
    REQUIRE(only && validate(only, value) != INVALID);
    g_autoptr(Schema) unique = compile(json_pack("{sb}", "uniqueItems", true));
    json_auto_t *twice = json_pack("[Oo]", value, json_deep_copy(value));
    REQUIRE(validate(unique, twice) != VALID);
}

static void check_group(json_t *document, const json_t *tests)
{
    g_autofree char *text = json_dumps(document, JSON_ENCODE_ANY | JSON_SORT_KEYS);
    g_autoptr(Schema) schema = compile(json_incref(document));
    g_autoptr(Schema) sorted = compile(json_loads(text, ANY_JSON, NULL));
    REQUIRE(!schema == !sorted);
    if (!schema)
        return;
    /* Under "not", a reference would lead somewhere else. */
    g_autoptr(Schema) negated =
        strstr(text, "$ref") ? NULL : compile(json_pack("{sO}", "not", document));
    for (size_t i = 0; i < json_array_size(tests); i++) {
        json_t *value = json_object_get(json_array_get(tests, i), "data");
        if (value)
            check_value(schema, sorted, negated, value);
    }
}

void fuzz_one(struct bytes input, UNUSED struct arena *arena)
{
    json_auto_t *groups = json_loadb(input.data, input.size, ANY_JSON, NULL);
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        if (json_object_get(group, "schema"))
            check_group(json_object_get(group, "schema"), json_object_get(group, "tests"));
    }
}
