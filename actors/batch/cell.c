#include "actors/batch/cell.h"

#include <string.h>

#include "common/base/text.h"
#include "common/pipeline/inputs.h"

int typed_input_init(struct typed_input *typed, const struct input *input, struct error *err)
{
    g_autoptr(json_t) document = json_read(input->schema, 0, NULL);
    const char *type = json_string_value(json_object_get(document, "type"));
    *typed = (struct typed_input){input, input_compile(input, err),
                                  json_read(input->default_value, JSON_DECODE_ANY, NULL),
                                  g_strcmp0(type, "integer") == 0};
    return typed->schema ? 0 : -1;
}

void typed_input_clear(struct typed_input *typed)
{
    g_clear_pointer(&typed->schema, schema_destroy);
    g_clear_pointer(&typed->fallback, json_decref);
}

bool cell_is_empty(const json_t *cell)
{
    return !cell || json_is_null(cell) ||
           (json_is_string(cell) && text_is_blank(json_string_value(cell)));
}

static bool fits(const struct typed_input *typed, const json_t *value)
{
    struct error unused;
    return schema_validate(typed->schema, value, &unused) == 0;
}

static int convert_empty(const struct typed_input *typed, const struct table *table, json_t *cell,
                         json_t **value, struct error *err)
{
    /* JSON can leave a key out, so an empty value there is meant. A spreadsheet cannot. */
    bool is_meant = cell && !table_headings(table) && !typed->input->is_file && fits(typed, cell);
    if (!is_meant && (typed->fallback || typed->input->is_optional))
        return 0;
    if (cell && !typed->input->is_file && (fits(typed, cell) || fits(typed, json_null()))) {
        *value = fits(typed, cell) ? json_incref(cell) : json_null();
        return 0;
    }
    return error_set(err, "the input \"%s\" is required, and has no value", typed->input->name);
}

/* A spreadsheet may save 5 as 5.00. */
static void drop_zero_fraction(char *number)
{
    char *point = strchr(number, '.');
    if (point && !point[1 + strspn(point + 1, "0")])
        *point = '\0';
}

int cell_convert(const struct typed_input *typed, struct table *table, const char *heading,
                 json_t *cell, json_t **value, struct error *err)
{
    *value = NULL;
    if (cell_is_empty(cell))
        return convert_empty(typed, table, cell, value, err);
    if (fits(typed, cell)) {
        *value = json_incref(cell);
        return 0;
    }
    if (!json_is_string(cell) && !json_is_number(cell))
        return input_validate(typed->input, typed->schema, cell, err);
    g_autofree char *written = json_is_number(cell) ? json_write(cell, 0) : NULL;
    const char *text = written ? written : json_string_value(cell);
    g_autofree char *number = NULL;
    if (!written && !input_wants_text(typed->input) &&
        table_read_number(table, heading, text, typed->is_whole, &number, err) < 0)
        return error_set(err, "the input \"%s\": %s", typed->input->name, err->text);
    if (number && typed->is_whole)
        drop_zero_fraction(number);
    *value = input_convert(typed->input, typed->schema, number ? number : text, err);
    /* Text that only looks like a number must not come back as other text. */
    if (number && json_is_string(*value)) {
        g_clear_pointer(value, json_decref);
        return input_validate(typed->input, typed->schema, cell, err);
    }
    return *value ? 0 : -1;
}
