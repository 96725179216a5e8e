#include "common/schema/from_text.h"

struct schema *compile_schema_text(const char *text, struct error *err)
{
    g_autoptr(json_t) document = json_read(text, JSON_DECODE_ANY, NULL);
    if (document)
        return schema_compile(document, err);
    error_set(err, "it is not JSON");
    return NULL;
}

json_t *parse_arguments(const char *text, const struct schema *schema, struct error *err)
{
    /* With a key twice, the person who approves and the tool could each see a different one. */
    json_error_t problem;
    g_autoptr(json_t) arguments =
        json_read(text, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    if (!arguments)
        error_set(err, "the arguments are not valid JSON (%s).", problem.text);
    else if (!json_is_object(arguments))
        error_set(err, "the arguments must be a JSON object.");
    else if (schema && schema_validate(schema, arguments, err) < 0)
        error_set(err, "invalid arguments: %s", err->text);
    else
        return g_steal_pointer(&arguments);
    return NULL;
}
