#include "actors/loader/receivers.h"

#include "actors/loader/schema_fields.h"
#include "common/pipeline/composition.h"

static json_t *field_of(json_t *document, const char *field)
{
    return schema_resolve(document,
                          json_object_get(schema_keyword(document, document, "properties"), field));
}

static bool requires_field(json_t *document, const char *field)
{
    size_t index;
    json_t *name;
    json_array_foreach (schema_keyword(document, document, "required"), index, name)
        if (g_strcmp0(json_string_value(name), field) == 0)
            return true;
    return false;
}

/* The words for a model may differ, since they do not limit the value. */
static bool is_same_schema(json_t *a, json_t *b)
{
    g_autoptr(json_t) bare_a = json_copy(a);
    g_autoptr(json_t) bare_b = json_copy(b);
    json_object_del(bare_a, "description");
    json_object_del(bare_b, "description");
    return json_equal(bare_a, bare_b);
}

static bool promises_same(const struct agent *giver, const struct agent *receiver,
                          const char *field)
{
    if (!receiver->output_schema)
        return false;
    g_autoptr(json_t) wanted = json_read(giver->output_schema, 0, NULL);
    g_autoptr(json_t) offered = json_read(receiver->output_schema, 0, NULL);
    if (!field || !field_of(wanted, field))
        return is_same_schema(wanted, offered);
    return is_same_schema(field_of(wanted, field), field_of(offered, field)) &&
           (requires_field(offered, field) || !requires_field(wanted, field));
}

int receivers_check_schema(struct loader *loader, const struct agent *giver, const char *field,
                           struct error *why)
{
    if (!agent_has_tool_of_kind(giver, TOOL_HANDOFF))
        return 0;
    g_autoptr(GHashTable) receivers =
        composition_reached(&loader->everyone, giver->name, REACH_RECEIVERS);
    EACH (receiver, loader->everyone.agents)
        if (g_hash_table_contains(receivers, receiver->name) &&
            !promises_same(giver, receiver, field))
            return error_set(
                why,
                "\"%s\" can take over from \"%s\", and this would then read its reply; "
                "give it %s%s%s",
                receiver->name, giver->name,
                field ? "an output_schema with the same field " : "the same",
                field ? loader_quote(loader, field) : "", field ? "" : " output_schema");
    return 0;
}
