/* schema_test.c - refusals, the wording of faults, patterns, and input that is meant to be slow. */
#include <stdbool.h>
#include <time.h>

#include "common/base/arena.h"
#include "common/schema/schema.h"
#include "tests/unit/unit.h"

/* Loose enough for sanitizers; without a guard these cases take hours. */
#define QUICK_SECONDS 15

static struct arena *arena;

/* Here ' stands for ". */
static json_t *parse(const char *text)
{
    g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');
    json_error_t problem;
    json_t *value = json_loads(json, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    if (!value)
        fail_msg("%s in %.200s", problem.text, json);
    return value;
}

/* The refusal or the faults, with ' for "; empty for a valid value. */
static const char *outcome(const char *schema_text, const char *value_text)
{
    json_auto_t *document = parse(schema_text);
    json_auto_t *value = parse(value_text);
    struct error err = {0};
    g_autoptr(Schema) schema = schema_compile(document, &err);
    bool is_valid = schema && schema_validate(schema, value, &err) == 0;
    assert_int_equal(is_valid, !*err.text);
    assert_null(strchr(err.text, '\n'));
    return g_strdelimit(arena_text(arena, err.text), "\"", '\'');
}

static void a_wrong_schema_is_refused_at_its_place(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"3", "at #: this must be a schema"},
        {"{'properties': {'a/b': {'if': {}}}}", "at #/properties/a~1b/if: this keyword is not"},
        {"{'$defs': {'unused': {'contains': {}}}}", "at #/$defs/unused/contains: "},
        {"{'a\\nb': 1}", "at #/a b: "},
        {"{'type': 'str'}", "at #/type: this must be object, array"},
        {"{'type': []}", "at #/type: "},
        {"{'required': true}", "at #/required: this must be a list"},
        {"{'required': ['a\\u0000']}", "at #/required: "},
        {"{'items': [3]}", "at #/items/0: this must be a schema"},
        {"{'id': {'type': 'integer'}}", "at #/id: this must be text, or be moved under"},
        {"{'anyOf': []}", "one or more"},
        {"{'anyOf': [{}, 'x']}", "at #/anyOf/1: "},
        {"{'properties': ['a']}", "a map of schemas"},
        {"{'enum': 'a'}", "a list of values"},
        {"{'minLength': -1}", "whole number"},
        {"{'maxItems': 1.5}", "whole number"},
        {"{'multipleOf': 0}", "above 0"},
        {"{'exclusiveMinimum': true}", "a number"},
        {"{'uniqueItems': 1}", "true or false"},
        {"{'pattern': 'a)(b'}", "at #/pattern: not a regular expression"},
        {"{'pattern': 'a\\\\'}", "not a regular expression"},
        {"{'patternProperties': {'[': {}}}", "at #/patternProperties/[: not a regular"},
        {"{'not': {'$id': 'x'}}", "only at the top"},
        {"{'$ref': 'other.json#/a'}", "at #/$ref: only a local $ref"},
        {"{'$ref': '#anchor'}", "only a local $ref"},
        {"{'$ref': '#/%zz'}", "only a local $ref"},
        {"{'$ref': '#/$defs/a'}", "names nothing"},
        {"{'$ref': '#/title', 'title': 'x'}", "at #/title: this must be a schema"},
        {"{'$ref': '#/default', 'default': {'if': 1}}", "at #/default/if: "},
        {"{'$ref': '#'}", "loop for ever"},
        {"{'$defs': {'a': {'not': {'anyOf': [{'$ref': '#/$defs/a'}]}}}}", "at #/$defs/a: a $ref"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *refusal = outcome(cases[i][0], "null");
        assert_contains(refusal, cases[i][1]);
    }
}

#define SHAPES                                                                                     \
    "{'oneOf': [{'properties': {'is': {'const': 'dot'}}, 'required': ['x']},"                      \
    "{'$ref': '#/$defs/box'}],"                                                                    \
    "'$defs': {'box': {'properties': {'is': {'enum': ['box']}, 'w': {'minimum': 0.1}}}}}"

static void a_fault_says_where_what_was_wanted_and_what_came(UNUSED void **state)
{
    static const char *const cases[][3] = {
        {"{'properties': {'a': {'items': {'type': 'integer'}}}}", "{'a': [1.0, '2']}",
         "$.a[1]: expected type 'integer', got '2'"},
        {"{'required': ['path'], 'properties': {'path': {}}, 'additionalProperties': false}",
         "{'file': 1}",
         "$: missing the required property 'path'; $: expected only the properties ['path'], "
         "got 'file'"},
        {"{'additionalProperties': {'enum': [1, 'a']}}", "{'a\\nb': 2}",
         "$['a\\nb']: expected one of [1, 'a'], got 2"},
        {"{'maxLength': 2}", "'é😀\\u0000'", "$: expected at most 2 characters, got 3"},
        {"{'uniqueItems': true}", "[{'a': 1, 'b': 0}, 2, {'b': -0.0, 'a': 1.0}]",
         "$: expected [0] and [2] to differ, got {'b': -0.0, 'a': 1.0}"},
        {"{'minProperties': 1}", "{}", "$: expected at least 1 properties, got 0"},
        {"{'maxProperties': 1}", "{'a': 1}", ""},
        {"{'propertyNames': {'$ref': '#/$defs/n'}, '$defs': {'n': {'maxLength': 1}}}",
         "{'a': 1, 'bc': 2}",
         "$: expected property names that fit {'$ref': '#/$defs/n'}, got 'bc'"},
        {"{'maximum': 9007199254740992}", "9007199254740993",
         "$: expected at most 9007199254740992, got 9007199254740993"},
        {"{'multipleOf': 0.01}", "19.99", ""},
        {"{'multipleOf': 0.01}", "19.995", "$: expected a multiple of 0.01, got 19.995"},
        {SHAPES, "{'is': 'box', 'w': 0}", "$.w: expected at least 0.1, got 0"},
        {SHAPES, "{'is': 'ring'}",
         "$: no alternative fits: ($.is: expected 'dot', got 'ring') or ($.is: expected one of "
         "['box'], got 'ring')"},
        {SHAPES, "{'x': 1}",
         "$: expected exactly one alternative to fit, not both 1 and 2, got {'x': 1}"},
        {"{'items': {'const': 0}}", "[1, 1, 1, 1, 1, 1, 1]",
         "$[0]: expected 0, got 1; $[1]: expected 0, got 1; $[2]: expected 0, got 1; "
         "$[3]: expected 0, got 1; $[4]: expected 0, got 1; and more"},
        {"{'$id': 'urn:a', 'format': 'colour', 'deprecated': true, 'examples': []}", "'x'", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_string_equal(outcome(cases[i][0], cases[i][1]), cases[i][2]);
}

static void patterns_read_as_in_ecmascript(UNUSED void **state)
{
    static const char *const cases[][3] = {
        /* a pattern, a match, and a mismatch */
        {"^a$", "a", "a\n"},
        {"^b", "b", "a\nb"},
        {"^a|b", "xb", "xa"},
        {"^\\d$", "7", "٧"},
        {"^[\\d]$", "7", "٧"},
        {"^\\D[\\D]$", "٧٧", "a7"},
        {"^[\\w-.]+$", "a_-.", "é"},
        {"^\\W[\\W]$", "é^", "é_"},
        {"\\bb", "éb", "ab"},
        {"\\Bb", "ab", "éb"},
        {"^.$", "😀", "\r"},
        {"^[.[]$", "[", "a"},
        {"^\\\\d\\.$", "\\d.", "\\7."},
        {"^[^]$|[]", "\n", "ab"},
        {"^\\u00e9\\ud83d\\ude00\\u{1f600}$", "é😀😀", "e"},
        {"^\\p{Lowercase_Letter}\\P{L}$", "é1", "É1"},
        {"^(?=.*\\d)(?<x>a)\\k<x>\\1", "aaa1", "aaa"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *document = json_pack("{ss}", "pattern", cases[i][0]);
        json_auto_t *match = json_string(cases[i][1]);
        json_auto_t *mismatch = json_string(cases[i][2]);
        struct error err = {0};
        g_autoptr(Schema) schema = schema_compile(document, &err);
        if (!schema || schema_validate(schema, match, &err) < 0 ||
            schema_validate(schema, mismatch, &err) == 0)
            fail_msg("%s: %s", cases[i][0], err.text);
    }
}

/* `piece` so many times, with each % as its number and each @ as the next. */
static const char *many(const char *piece, int count)
{
    GString *text = g_string_new(NULL);
    for (int i = 0; i < count; i++) {
        for (const char *at = piece; *at; at++) {
            if (strchr("%@", *at))
                g_string_append_printf(text, "%d", *at == '@' ? i + 1 : i);
            else
                g_string_append_c(text, *at);
        }
    }
    return arena_adopt(arena, g_string_free(text, FALSE));
}

#define JOIN(...) ((char *)arena_adopt(arena, g_strconcat(__VA_ARGS__, NULL)))

static const char *doubling(const char *keyword)
{
    const char *level =
        JOIN("'%': {'", keyword, "': [{'$ref': '#/$defs/@'}, {'$ref': '#/$defs/@'}]},");
    return JOIN("{'$ref': '#/$defs/0', '$defs': {", many(level, 100), "'100': {'type': 'null'}}}");
}

static void hostile_input_is_quick(UNUSED void **state)
{
    const char *long_text = JOIN("'", many("a", 2000000), "'");
    const char *numbers = JOIN("[", many("%,", 100000), "-1]");
    const char *cases[][3] = {
        {doubling("anyOf"), "1", "no alternative fits"},
        {doubling("allOf"), "null", ""},
        {doubling("allOf"), "1", "and more"},
        {JOIN(many("{'not':", 600), "{}", many("}", 600)), "1", "more than 512 deep"},
        {JOIN("{'$defs': {", many("'%': {'$ref': '#/$defs/@'},", 50000), "'50000': {}}}"), "1",
         "more than 512 deep"},
        {"{'not': {'items': {'$ref': '#'}}}", JOIN(many("[", 2000), many("]", 2000)), "too deeply"},
        {"{'items': {'$ref': '#'}}", JOIN(many("[", 200), many("]", 200)), ""},
        {"{'uniqueItems': true}", numbers, ""},
        {JOIN("{'items': {'enum': ", numbers, "}}"), numbers, ""},
        {JOIN("{'items': {'allOf': [", many("{'minimum': -@},", 50000), "{}]}}"), numbers,
         "took too long"},
        {"{'not': {'pattern': '^(a+)+$'}}", JOIN("'", many("a", 50), "!'"), "too costly"},
        {"{'items': {'not': {'pattern': '^(a+)+$'}}}",
         JOIN("[", many("'aaaaaaaaaaaaaaaaaaaa!',", 20000), "1]"), "took too long"},
        {"{'pattern': 'a+[bc]'}", long_text, "too costly"},
        {"{'pattern': '(?=a*)[bc]'}", long_text, "too costly"},
        {"{'pattern': 'a{60000}[bc]'}", long_text, "too costly"},
        {"{'pattern': '^(a|b)*$'}", long_text, "too costly"},
        {"{'pattern': '^[a-z]+$'}", long_text, ""},
        {"{'pattern': 'a$'}", long_text, ""},
        {"{'const': 1}", long_text, "aaa..."},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        clock_t start = clock();
        const char *said = outcome(cases[i][0], cases[i][1]);
        clock_t seconds = (clock() - start) / CLOCKS_PER_SEC;
        if (!strstr(said, cases[i][2]) || (*said && !*cases[i][2]) || seconds > QUICK_SECONDS)
            fail_msg("case %zu took %ld s and said: %s", i, seconds, said);
    }
}

int main(void)
{
    g_autoptr(Arena) memory = arena = arena_create();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrong_schema_is_refused_at_its_place),
        cmocka_unit_test(a_fault_says_where_what_was_wanted_and_what_came),
        cmocka_unit_test(patterns_read_as_in_ecmascript),
        cmocka_unit_test(hostile_input_is_quick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
