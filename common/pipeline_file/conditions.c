#include "common/pipeline_file/conditions.h"

#include "common/pipeline_file/nearest.h"
#include "common/protocol/shape_json.h"

#define REFERENCES_MAX 16

/* Follows references into $defs, which is where generated schemas keep their enums. */
static json_t *resolve(json_t *document, json_t *schema)
{
    const char *pointer;
    for (int hops = 0;
         hops < REFERENCES_MAX && (pointer = json_string_value(json_object_get(schema, "$ref")));
         hops++) {
        g_auto(GStrv) parts = g_strsplit(pointer, "/", -1);
        schema = document;
        for (char **part = parts; *part; part++)
            schema = part == parts ? schema : json_object_get(schema, *part);
    }
    return schema;
}

static json_t *properties_of(json_t *document)
{
    return json_object_get(resolve(document, document), "properties");
}

static json_t *schema_of(struct loader *loader, const char *agent)
{
    const char *text = ((const struct agent *)g_tree_lookup(loader->agents, agent))->output_schema;
    return text ? json_loads(text, 0, NULL) : NULL;
}

static bool allows_type(const json_t *schema, const char *type)
{
    const json_t *types = json_object_get(schema, "type");
    for (size_t i = 0; i < json_array_size(types); i++)
        if (g_strcmp0(json_string_value(json_array_get(types, i)), type) == 0)
            return true;
    return !types || g_strcmp0(json_string_value(types), type) == 0;
}

int condition_read(struct loader *loader, const struct condition *condition, GHashTable *ran,
                   struct step *step)
{
    if (read_text(loader, condition->agent, &step->agent) < 0 ||
        read_text(loader, condition->field, &step->field) < 0 ||
        !loader_find(loader, condition->agent, loader->agents, "agent", step->agent))
        return -1;
    if (!g_hash_table_contains(ran, step->agent))
        return loader_fail(
            loader, condition->agent,
            "\"%s\" may not have run when this %s reads its reply; put a step for it before",
            step->agent, step_kind_names[step->kind]);
    g_autoptr(json_t) document = schema_of(loader, step->agent);
    json_t *properties = properties_of(document);
    json_t *field = json_object_get(properties, step->field);
    if (!json_object_size(properties))
        return loader_fail(loader, condition->field,
                           "\"%s\" has no output_schema with the field %s; add one", step->agent,
                           loader_quote(loader, step->field));
    if (!field) {
        struct nearest nearest = {.word = step->field};
        for (void *at = json_object_iter(properties); at;
             at = json_object_iter_next(properties, at))
            nearest_offer(&nearest, json_object_iter_key(at));
        return loader_fail(loader, condition->field,
                           "the output_schema of \"%s\" has no field %s; %s", step->agent,
                           loader_quote(loader, step->field),
                           nearest_advice(&nearest, loader->source.arena));
    }
    if (step->kind == STEP_FOR_EACH && !allows_type(resolve(document, field), "array"))
        return loader_fail(loader, condition->field,
                           "for_each needs an array, and the field %s of \"%s\" is not one",
                           loader_quote(loader, step->field), step->agent);
    return 0;
}

static bool may_be(const json_t *schema, const json_t *value)
{
    static const char *const types[] = {
        [JSON_OBJECT] = "",         [JSON_ARRAY] = "",      [JSON_STRING] = "string",
        [JSON_INTEGER] = "integer", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
        [JSON_FALSE] = "boolean",   [JSON_NULL] = "null"};
    if (!value || json_is_object(value) || json_is_array(value) ||
        !(allows_type(schema, types[json_typeof(value)]) ||
          (json_is_integer(value) && allows_type(schema, "number"))))
        return false;
    const json_t *choices = json_object_get(schema, "enum");
    for (size_t i = 0; i < json_array_size(choices); i++)
        if (json_equal(json_array_get(choices, i), value))
            return true;
    return !choices;
}

const char *condition_value(struct loader *loader, const struct step *step, const struct node *node,
                            const char *text)
{
    g_autoptr(json_t) document = schema_of(loader, step->agent);
    const json_t *field = resolve(document, json_object_get(properties_of(document), step->field));
    bool truth;
    const char *literal = text;
    if (node_is_bool(&(struct node){.is_plain = true, .text = text}, &truth))
        literal = truth ? "true" : "false";
    g_autoptr(json_t) as_literal = json_loads(literal, JSON_DECODE_ANY, NULL);
    g_autoptr(json_t) as_string = json_string(text);
    if (!json_is_string(as_literal) && may_be(field, as_literal))
        return literal;
    if (may_be(field, as_string))
        return text;
    source_fail(&loader->source, node->line,
                "by its output_schema, the field %s of \"%s\" can never be %s",
                loader_quote(loader, step->field), step->agent, loader_quote(loader, text));
    return NULL;
}
