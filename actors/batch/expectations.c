#include "actors/batch/expectations.h"

#include <string.h>

#include "actors/batch/cell.h"
#include "actors/batch/judge.h"
#include "actors/table/heading.h"
#include "common/base/text.h"
#include "common/pipeline/inputs.h"

#define SHOWN_BYTES_MAX 120

/* What follows "expect_", as a heading key; or NULL if the cell holds no expectation to compare. */
static char *subject_of(const struct scoring *scoring, const char *heading, const json_t *cell)
{
    if (cell_is_empty(cell) || !column_is_expectation(heading) ||
        (scoring->judge && judge_has_input(scoring->judge, heading)))
        return NULL;
    g_autofree char *key = heading_key(heading);
    return g_strdup(key + strlen(EXPECTATION_PREFIX));
}

static json_t *member_by_key(json_t *object, const char *key)
{
    const char *name;
    json_t *value;
    if ((value = json_object_get(object, key)))
        return value;
    json_object_foreach (object, name, value) {
        g_autofree char *its_key = heading_key(name);
        if (g_str_equal(its_key, key))
            return value;
    }
    return NULL;
}

/* A dot leads into an object, unless a field has that whole name. */
static json_t *field_at(json_t *data, const char *path)
{
    json_t *whole = member_by_key(data, path);
    const char *dot = strchr(path, '.');
    g_autofree char *first = dot ? g_strndup(path, (size_t)(dot - path)) : NULL;
    json_t *inner = first && !whole ? member_by_key(data, first) : NULL;
    return inner ? field_at(inner, dot + 1) : whole;
}

static int check_field(const struct scoring *scoring, const char *heading, const char *field,
                       const json_t *cell, struct error *err)
{
    g_autofree char *first = g_strndup(field, strcspn(field, "."));
    EACH (agent, scoring->pipeline->agents) {
        g_autoptr(json_t) schema = json_read(agent->output_schema, 0, NULL);
        json_t *properties = json_object_get(schema, "properties");
        json_t *property = member_by_key(properties, field);
        const char *type = json_string_value(json_object_get(property, "type"));
        bool is_whole = g_strcmp0(type, "integer") == 0;
        g_autofree char *number = NULL;
        if ((is_whole || g_strcmp0(type, "number") == 0) && json_is_string(cell))
            return table_read_number(scoring->table, heading, json_string_value(cell), is_whole,
                                     &number, err);
        if (property || member_by_key(properties, first) || (schema && !properties))
            return 0;
    }
    return error_set(err,
                     "no output_schema of %s has the field \"%.100s\" that \"%.100s\" expects; for "
                     "plain text, use expect_output or expect_contains",
                     scoring->pipeline->name, field, heading);
}

int expectations_check(const struct scoring *scoring, const struct batch_row *row,
                       struct error *err)
{
    bool is_scored = scoring->judge != NULL;
    const char *heading;
    json_t *cell;
    json_object_foreach (row->cells, heading, cell) {
        g_autofree char *subject = subject_of(scoring, heading, cell);
        is_scored |= subject != NULL;
        if (subject && !g_str_equal(subject, "output") && !g_str_equal(subject, "contains") &&
            check_field(scoring, heading, subject, cell, err) < 0)
            return -1;
    }
    if (!is_scored)
        return error_set(err, "the case expects nothing; fill in expect_output, expect_contains or "
                              "expect_FIELD, or add --judge");
    return scoring->judge ? judge_check_case(scoring->judge, row, err) : 0;
}

static bool is_same_json(const json_t *a, const json_t *b)
{
    g_autofree char *left = json_identity(a);
    g_autofree char *right = json_identity(b);
    return a && b && g_str_equal(left, right);
}

/* A spreadsheet's cell is text, so it is read as the type of the value that it is compared with. */
static bool matches(const struct scoring *scoring, const char *heading, const json_t *expected,
                    const json_t *actual)
{
    if (!json_is_string(expected) || !actual)
        return is_same_json(expected, actual);
    g_autofree char *text = g_strstrip(g_strdup(json_string_value(expected)));
    if (json_is_string(actual)) {
        g_autofree char *trimmed = g_strstrip(g_strdup(json_string_value(actual)));
        return g_str_equal(text, trimmed);
    }
    g_autofree char *number = NULL;
    if (json_is_number(actual) &&
        table_read_number(scoring->table, heading, text, false, &number, &(struct error){0}) < 0)
        return false;
    g_autoptr(json_t) value = input_read_other_than_text(number ? number : text);
    return is_same_json(value, actual);
}

static const char *show(const json_t *value, struct arena *arena)
{
    g_autofree char *text = json_write(value, JSON_COMPACT);
    size_t length = text_fit(text, SHOWN_BYTES_MAX);
    return value ? arena_printf(arena, "%.*s%s", (int)length, text, text[length] ? "…" : "")
                 : "missing";
}

static const json_t *first_absent(const json_t *expected, const char *output)
{
    for (size_t i = 0; i < json_array_size(expected); i++) {
        const json_t *absent = first_absent(json_array_get(expected, i), output);
        if (absent)
            return absent;
    }
    g_autofree char *written = json_is_string(expected) ? NULL : json_write(expected, JSON_COMPACT);
    return json_is_array(expected) ||
                   strstr(output, written ? written : json_string_value(expected))
               ? NULL
               : expected;
}

const char *expectations_miss(const struct scoring *scoring, const struct batch_row *row,
                              const struct result *result, struct arena *arena)
{
    const char *text = result->output ? result->output : "";
    g_autoptr(json_t) output = json_string(text);
    g_autoptr(json_t) parsed = json_read(text, JSON_DECODE_ANY, NULL);
    json_t *data = result->data ? parsed : NULL;
    const char *heading;
    json_t *expected;
    json_object_foreach (row->cells, heading, expected) {
        g_autofree char *subject = subject_of(scoring, heading, expected);
        if (!subject)
            continue;
        if (g_str_equal(subject, "contains")) {
            const json_t *absent = first_absent(expected, text);
            if (absent)
                return arena_printf(arena, "%s is not in %s", show(absent, arena),
                                    show(output, arena));
            continue;
        }
        bool is_output = g_str_equal(subject, "output");
        const json_t *actual = is_output ? output : field_at(data, subject);
        /* JSON is the same whatever its spacing and the order of its keys. */
        const json_t *as_json = !is_output ? NULL : json_is_string(expected) ? data : parsed;
        if (!matches(scoring, heading, expected, actual) &&
            !matches(scoring, heading, expected, as_json))
            return arena_printf(arena, "%s is %s, expected %s", subject, show(actual, arena),
                                show(expected, arena));
    }
    return NULL;
}
