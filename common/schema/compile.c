/* compile.c - checks a document once, so that a validation can trust every keyword in it. */
#include <string.h>

#include "common/base/text.h"
#include "common/schema/keywords.h"
#include "common/schema/pattern.h"
#include "common/schema/value.h"

#define SHOWN_BYTES_MAX 200

struct compiler {
    struct schema *schema;
    /* A JSON pointer to what is being checked. After a failure it points at the fault. */
    GString *location;
    GHashTable *seen;      /* every schema that has been checked */
    GPtrArray *references; /* the operand of each $ref, in the order met */
    GHashTable *finished;  /* the schemas that lead to no loop */
    GHashTable *open;      /* those on the way to the one being searched for a loop */
    struct error *err;
};

static int compile_schema(struct compiler *compiler, json_t *schema, int depth);

/* Appends the key to the location. Returns the old length, to truncate to afterwards. */
static size_t enter(struct compiler *compiler, const char *key)
{
    size_t outer = compiler->location->len;
    g_string_append_c(compiler->location, '/');
    for (; *key; key++) {
        if (*key == '~' || *key == '/')
            g_string_append(compiler->location, *key == '~' ? "~0" : "~1");
        else
            g_string_append_c(compiler->location, *key);
    }
    return outer;
}

static int expect(struct compiler *compiler, bool holds, const char *wanted)
{
    return holds ? 0 : error_set(compiler->err, "this must be %s", wanted);
}

static bool is_text(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

static bool is_type(const json_t *value)
{
    static const char *const types[] = {"object",  "array",   "string", "number",
                                        "integer", "boolean", "null",   NULL};
    return is_text(value) && g_strv_contains(types, json_string_value(value));
}

static bool is_list_of(const json_t *list, bool (*is_item)(const json_t *))
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!is_item(json_array_get(list, i)))
            return false;
    return json_is_array(list);
}

static int compile_choices(struct compiler *compiler, json_t *list)
{
    json_t *set = json_object();
    for (size_t i = 0; i < json_array_size(list); i++) {
        g_autofree char *identity = json_identity(json_array_get(list, i));
        json_object_set_new(set, identity, json_true());
    }
    g_hash_table_insert(compiler->schema->choices, list, set);
    return expect(compiler, json_is_array(list), "a list of values");
}

static int compile_pattern(struct compiler *compiler, const char *source)
{
    if (g_hash_table_contains(compiler->schema->patterns, source))
        return 0;
    struct pattern *pattern = pattern_create(source, compiler->err);
    g_hash_table_insert(compiler->schema->patterns, (char *)source, pattern);
    return pattern ? 0 : -1;
}

/* NULL unless it is a fragment that holds a JSON pointer. Caller frees. */
static char *pointer_of(const json_t *reference)
{
    const char *text = is_text(reference) ? json_string_value(reference) : "";
    g_autofree char *pointer = *text == '#' ? g_uri_unescape_string(text + 1, NULL) : NULL;
    return pointer && (!*pointer || *pointer == '/') ? g_steal_pointer(&pointer) : NULL;
}

static json_t *follow_pointer(json_t *at, const char *pointer)
{
    while (at && *pointer) {
        size_t length = strcspn(++pointer, "/");
        g_autoptr(GString) key = g_string_new(NULL);
        for (const char *end = pointer + length; pointer < end; pointer++) {
            if (pointer[0] == '~' && (pointer[1] == '0' || pointer[1] == '1'))
                g_string_append_c(key, *++pointer == '0' ? '~' : '/');
            else
                g_string_append_c(key, *pointer);
        }
        guint64 index = 0;
        if (json_is_array(at) &&
            g_ascii_string_to_unsigned(key->str, 10, 0, G_MAXINT, &index, NULL))
            at = json_array_get(at, index);
        else
            at = json_object_get(at, key->str);
    }
    return at;
}

static int compile_reference(struct compiler *compiler, json_t *reference)
{
    g_autofree char *pointer = pointer_of(reference);
    if (!pointer)
        return error_set(compiler->err, "only a local $ref is supported; write it like "
                                        "\"#/$defs/name\", in quotes");
    json_t *target = follow_pointer(compiler->schema->document, pointer);
    if (!target)
        return error_set(compiler->err, "this names nothing in the schema; check the path");
    g_hash_table_insert(compiler->schema->targets, reference, target);
    g_ptr_array_add(compiler->references, reference);
    return 0;
}

static int compile_list(struct compiler *compiler, json_t *list, int depth)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        g_autofree char *index = g_strdup_printf("%zu", i);
        size_t outer = enter(compiler, index);
        if (compile_schema(compiler, json_array_get(list, i), depth) < 0)
            return -1;
        g_string_truncate(compiler->location, outer);
    }
    return expect(compiler, json_is_array(list), "a list of schemas");
}

static int compile_map(struct compiler *compiler, json_t *map, bool has_patterns, int depth)
{
    const char *key;
    json_t *schema;
    json_object_foreach (map, key, schema) {
        size_t outer = enter(compiler, key);
        if ((has_patterns && compile_pattern(compiler, key) < 0) ||
            compile_schema(compiler, schema, depth) < 0)
            return -1;
        g_string_truncate(compiler->location, outer);
    }
    return expect(compiler, json_is_object(map), "a map of schemas");
}

static int compile_rule(struct compiler *compiler, const struct rule *rule, int depth)
{
    json_t *operand = rule->operand;
    switch (rule->keyword->operand) {
    case OPERAND_ANY:
        return 0;
    case OPERAND_BOOLEAN:
        return expect(compiler, json_is_boolean(operand), "true or false");
    case OPERAND_NUMBER:
        return expect(compiler, json_is_number(operand), "a number");
    case OPERAND_NUMBER_OR_BOOLEAN:
        return expect(compiler,
                      json_is_number(operand) ||
                          (json_is_boolean(operand) && json_is_number(rule_bound(rule))),
                      "a number");
    case OPERAND_TEXT:
        return expect(compiler, is_text(operand), "text, or be moved under \"properties\"");
    case OPERAND_POSITIVE:
        return expect(compiler, json_number_value(operand) > 0, "a number above 0");
    case OPERAND_COUNT:
        return expect(compiler, value_is(operand, "integer") && json_number_value(operand) >= 0,
                      "a whole number, 0 or more");
    case OPERAND_TYPES:
        return expect(compiler,
                      json_array_size(operand) ? is_list_of(operand, is_type) : is_type(operand),
                      "object, array, string, number, integer, boolean or null, or a list of them");
    case OPERAND_NAMES:
        return expect(compiler, is_list_of(operand, is_text),
                      "a list of properties' names, beside \"properties\"");
    case OPERAND_CHOICES:
        return compile_choices(compiler, operand);
    case OPERAND_PATTERN:
        return expect(compiler, is_text(operand), "a regular expression, in quotes") < 0
                   ? -1
                   : compile_pattern(compiler, json_string_value(operand));
    case OPERAND_REFERENCE:
        return compile_reference(compiler, operand);
    case OPERAND_ROOT_ID:
        if (rule->schema == compiler->schema->document)
            return 0;
        return error_set(compiler->err, "$id is supported only at the top; remove it");
    case OPERAND_SCHEMA:
        return compile_schema(compiler, operand, depth);
    case OPERAND_SCHEMA_LIST:
        return expect(compiler, json_array_size(operand), "a list of one or more schemas") < 0
                   ? -1
                   : compile_list(compiler, operand, depth);
    case OPERAND_TUPLE:
        return compile_list(compiler, operand, depth);
    case OPERAND_SCHEMA_OR_TUPLE:
        return json_is_array(operand) ? compile_list(compiler, operand, depth)
                                      : compile_schema(compiler, operand, depth);
    case OPERAND_SCHEMA_MAP:
    case OPERAND_PATTERN_MAP:
        return compile_map(compiler, operand, rule->keyword->operand == OPERAND_PATTERN_MAP, depth);
    }
    g_assert_not_reached();
}

static int check_depth(struct compiler *compiler, int depth)
{
    if (depth < SCHEMA_DEPTH_MAX)
        return 0;
    return error_set(compiler->err, "schemas are nested more than %d deep; flatten them",
                     SCHEMA_DEPTH_MAX);
}

static int compile_schema(struct compiler *compiler, json_t *schema, int depth)
{
    if (json_is_boolean(schema) || !g_hash_table_add(compiler->seen, schema))
        return 0;
    if (expect(compiler, json_is_object(schema), "a schema, such as {\"type\": \"string\"}") < 0 ||
        check_depth(compiler, depth) < 0)
        return -1;
    const char *name;
    json_t *operand;
    json_object_foreach (schema, name, operand) {
        size_t outer = enter(compiler, name);
        struct rule rule = {keyword_find(name), operand, schema};
        if (!rule.keyword)
            return error_set(compiler->err, "this keyword is not supported; check its spelling, "
                                            "move it under \"properties\", or remove it");
        if (compile_rule(compiler, &rule, depth + 1) < 0)
            return -1;
        g_string_truncate(compiler->location, outer);
    }
    return 0;
}

/* Returns the reference's target, and moves the location there. */
static json_t *go_to(struct compiler *compiler, const json_t *reference)
{
    g_autofree char *pointer = pointer_of(reference);
    g_string_assign(compiler->location, pointer);
    return g_hash_table_lookup(compiler->schema->targets, reference);
}

/* Refuses a cycle of references that would check the same value for ever. Only keywords that apply
 * to the same value are followed, since any other moves on to a smaller part. */
static int refuse_loops(struct compiler *compiler, json_t *schema, int depth)
{
    if (!json_is_object(schema) || g_hash_table_contains(compiler->finished, schema))
        return 0;
    if (!g_hash_table_add(compiler->open, schema))
        return error_set(compiler->err, "a $ref leads back here with no property or item on the "
                                        "way, and would loop for ever; remove it");
    if (check_depth(compiler, depth) < 0)
        return -1;
    const char *name;
    json_t *operand;
    json_object_foreach (schema, name, operand) {
        if (!keyword_find(name)->is_in_place)
            continue;
        if (refuse_loops(compiler, json_is_string(operand) ? go_to(compiler, operand) : operand,
                         depth + 1) < 0)
            return -1;
        for (size_t i = 0; i < json_array_size(operand); i++)
            if (refuse_loops(compiler, json_array_get(operand, i), depth + 1) < 0)
                return -1;
    }
    g_hash_table_add(compiler->finished, schema);
    return 0;
}

static int compile_document(struct compiler *compiler)
{
    if (compile_schema(compiler, compiler->schema->document, 0) < 0)
        return -1;
    /* A target may lie where no keyword leads, and hold further references. */
    for (guint i = 0; i < compiler->references->len; i++)
        if (compile_schema(compiler, go_to(compiler, compiler->references->pdata[i]), 0) < 0)
            return -1;
    for (guint i = 0; i < compiler->references->len; i++)
        if (refuse_loops(compiler, go_to(compiler, compiler->references->pdata[i]), 0) < 0)
            return -1;
    return 0;
}

static void release_choices(void *set)
{
    json_decref(set);
}

static void release_pattern(void *pattern)
{
    pattern_destroy(pattern);
}

struct schema *schema_compile_locating(const json_t *document, char **location, struct error *err)
{
    g_autoptr(Schema) schema = g_new(struct schema, 1);
    *schema = (struct schema){
        .document = json_clone((json_t *)document),
        .targets = g_hash_table_new(NULL, NULL),
        .choices = g_hash_table_new_full(NULL, NULL, NULL, release_choices),
        .patterns = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, release_pattern),
    };
    g_autoptr(GString) at = g_string_new(NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) references = g_ptr_array_new();
    g_autoptr(GHashTable) finished = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) open = g_hash_table_new(NULL, NULL);
    struct compiler compiler = {schema, at, seen, references, finished, open, err};
    if (compile_document(&compiler) == 0)
        return g_steal_pointer(&schema);
    *location = g_strdup(at->str);
    g_string_truncate(at, text_fit(at->str, SHOWN_BYTES_MAX));
    g_autofree char *shown = text_line_for_terminal(at->str);
    error_set(err, "at #%s%s: %s", shown, at->len < strlen(*location) ? "..." : "", err->text);
    return NULL;
}

struct schema *schema_compile(const json_t *document, struct error *err)
{
    g_autofree char *location = NULL;
    return schema_compile_locating(document, &location, err);
}

void schema_destroy(struct schema *schema)
{
    if (!schema)
        return;
    g_hash_table_unref(schema->patterns);
    g_hash_table_unref(schema->choices);
    g_hash_table_unref(schema->targets);
    json_decref(schema->document);
    g_free(schema);
}
