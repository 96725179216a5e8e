#include "actors/loader/condition_check.h"

#include "actors/loader/receivers.h"
#include "actors/loader/schema_fields.h"
#include "common/protocol/shape_json.h"
#include "common/schema/schema.h"

#define EXIT_FIELD "exit"
#define EXIT_STATUS_MAX 255

static json_t *properties_of(json_t *document)
{
    return schema_keyword(document, document, "properties");
}

static json_t *schema_of(struct loader *loader, const char *agent)
{
    const char *text = ((const struct agent *)g_tree_lookup(loader->agents, agent))->output_schema;
    return text ? json_read(text, 0, NULL) : NULL;
}

static int read_exit(struct loader *loader, const struct condition *condition, struct step *step)
{
    const struct agent *agent = g_tree_lookup(loader->agents, step->agent);
    step->reads_exit = true;
    if (agent->may_fail)
        return 0;
    return loader_fail(loader, condition->agent,
                       agent->command && !agent->claude_code
                           ? "the run would fail unless \"%s\" exits with 0; give it may_fail: true"
                           : "\"%s\" is no command, so it has no exit status",
                       step->agent);
}

int condition_read(struct loader *loader, const struct condition *condition, GHashTable *ran,
                   struct step *step)
{
    step->field = EXIT_FIELD;
    if (read_text(loader, condition->agent, &step->agent) < 0 ||
        (condition->field && read_text(loader, condition->field, &step->field) < 0) ||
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
    const struct agent *agent = g_tree_lookup(loader->agents, step->agent);
    if (!condition->field || (!field && agent->command && step->kind != STEP_FOR_EACH &&
                              g_str_equal(step->field, EXIT_FIELD)))
        return read_exit(loader, condition, step);
    if (!json_object_size(properties))
        return loader_fail(loader, condition->field,
                           "\"%s\" has no output_schema with the field %s; add one", step->agent,
                           loader_quote(loader, step->field));
    if (!field)
        return loader_fail(loader, condition->field,
                           "the output_schema of \"%s\" has no field %s; %s", step->agent,
                           loader_quote(loader, step->field),
                           schema_field_advice(properties, step->field, loader->source.arena));
    if (step->kind == STEP_FOR_EACH && !schema_allows_type(document, field, "array"))
        return loader_fail(loader, condition->field,
                           "for_each needs an array, and the field %s of \"%s\" is not one",
                           loader_quote(loader, step->field), step->agent);
    struct error why;
    if (receivers_check_schema(loader, agent, step->field, &why) < 0)
        return loader_fail(loader, condition->field, "%s", why.text);
    return 0;
}

/* The schema of an object that need have none of its fields. NULL if it cannot stand alone. */
static struct schema *compile_fields(json_t *document)
{
    g_autoptr(json_t) fields = json_pack("{sOsO*sO*}", "properties", properties_of(document),
                                         "$defs", json_object_get(document, "$defs"), "definitions",
                                         json_object_get(document, "definitions"));
    return schema_compile(fields, &(struct error){0});
}

/* Takes the value. */
static bool may_be(const struct schema *fields, const char *field, json_t *value)
{
    g_autoptr(json_t) reply = json_pack("{so}", field, value);
    return reply && !json_is_object(value) && !json_is_array(value) &&
           (!fields || schema_validate(fields, reply, &(struct error){0}) == 0);
}

const char *condition_value(struct loader *loader, const struct step *step, const struct node *node,
                            const char *text)
{
    guint64 status;
    if (step->reads_exit && g_ascii_string_to_unsigned(text, 10, 0, EXIT_STATUS_MAX, &status, NULL))
        return arena_printf(loader->source.arena, "%d", (int)status);
    if (step->reads_exit) {
        source_fail(&loader->source, node->line, "an exit status is a number from 0 to %d, not %s",
                    EXIT_STATUS_MAX, loader_quote(loader, text));
        return NULL;
    }
    g_autoptr(json_t) document = schema_of(loader, step->agent);
    g_autoptr(Schema) fields = compile_fields(document);
    bool may_be_text = may_be(fields, step->field, json_string(text));
    bool truth;
    if (node_is_bool(&(struct node){.is_plain = true, .text = text}, &truth)) {
        const char *literal = truth ? "true" : "false";
        /* A word like "yes" is a boolean only where it cannot be text. */
        if ((!may_be_text || g_ascii_strcasecmp(text, literal) == 0) &&
            may_be(fields, step->field, json_boolean(truth)))
            return literal;
    }
    if (may_be_text ||
        (*text != '"' && may_be(fields, step->field, json_read(text, JSON_DECODE_ANY, NULL))))
        return text;
    source_fail(&loader->source, node->line,
                "by its output_schema, the field %s of \"%s\" can never be %s",
                loader_quote(loader, step->field), step->agent, loader_quote(loader, text));
    return NULL;
}

static bool is_one_of(const json_t *value, struct texts names)
{
    g_autofree char *written = json_write(value, JSON_ENCODE_ANY);
    EACH (name, names)
        if (g_strcmp0(json_is_string(value) ? json_string_value(value) : written, *name) == 0)
            return true;
    return false;
}

int condition_check_names(struct loader *loader, const struct step *step, const struct node *node,
                          struct texts names)
{
    g_autoptr(json_t) document = schema_of(loader, step->agent);
    json_t *field = json_object_get(properties_of(document), step->field);
    json_t *listed = field ? schema_keyword(document, field, "enum") : NULL;
    for (size_t i = 0; i < json_array_size(listed); i++)
        if (!is_one_of(json_array_get(listed, i), names)) {
            g_autofree char *value = json_write(json_array_get(listed, i), JSON_ENCODE_ANY);
            return loader_fail(loader, node,
                               "the field %s of \"%s\" can be %.60s, and no isolated step has that "
                               "name; correct it, or use a route with an apply in each case",
                               loader_quote(loader, step->field), step->agent, value);
        }
    g_autoptr(Schema) fields = compile_fields(document);
    EACH (name, names)
        if (step->reads_exit || may_be(fields, step->field, json_string(*name)) ||
            may_be(fields, step->field, json_read(*name, JSON_DECODE_ANY, NULL)))
            return 0;
    return loader_fail(loader, node,
                       "by its output_schema, the field %s of \"%s\" can never be the name of an "
                       "isolated step",
                       loader_quote(loader, step->field), step->agent);
}
