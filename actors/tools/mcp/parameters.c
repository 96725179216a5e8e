#include "actors/tools/mcp/parameters.h"

#include "common/base/json.h"
#include "common/schema/modernise.h"

char *parameters_for_model(const json_t *input_schema)
{
    json_auto_t *schema =
        json_is_object(input_schema) ? json_clone((json_t *)input_schema) : json_object();
    schema_modernise(schema);
    return json_text(schema);
}
